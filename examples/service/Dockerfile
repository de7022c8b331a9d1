# From the top of the repository: docker build -f examples/service/Dockerfile -t stackner-service .
FROM python:3.15-slim

# The source is mounted, not copied, so that the image holds the models only once.
RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir /source/slim -r /source/examples/service/requirements.txt
RUN stackner warm-up

RUN useradd --create-home service
USER service
WORKDIR /home/service
COPY examples/service/app.py examples/service/gunicorn.conf.py ./

EXPOSE 8000
# This is the container's own network. `docker run -p` decides who can reach it.
CMD ["gunicorn", "--bind", "0.0.0.0:8000"]
