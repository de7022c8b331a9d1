"""gunicorn reads this file from the folder that it is started in."""

import os

wsgi_app = "app:app"
bind = "127.0.0.1:8000"
preload_app = True
workers = int(os.environ.get("WEB_CONCURRENCY", 2))  # one for each core that the service may use
raw_env = ["OMP_NUM_THREADS=1"]  # so that the workers do not compete for those cores
control_socket_disable = True
