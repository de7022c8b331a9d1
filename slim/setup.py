"""Builds the package in the folder above from that folder's pyproject.toml, less a few libraries.

setuptools lets a pyproject.toml refer to no file outside its own folder, hence this script.
"""

import re
import tomllib
from pathlib import Path

from setuptools import find_namespace_packages, setup

ROOT = Path("..")
settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
project, tools = settings["project"], settings["tool"]
left_out = tools["stackner"]["slim"]["leave-out"]
source = (ROOT / "stackner" / "__init__.py").read_text(encoding="utf-8")
entry_points = {"console_scripts": project["scripts"], **project["entry-points"]}

setup(
    name=project["name"],
    version=re.findall(r'__version__ = "(.*)"', source)[0],
    description=project["description"],
    long_description=(ROOT / project["readme"]).read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license_expression=project["license"],
    python_requires=project["requires-python"],
    install_requires=[
        requirement
        for requirement in project["dependencies"]
        if re.split(r"[^\w.-]", requirement)[0] not in left_out
    ],
    extras_require=project["optional-dependencies"],
    entry_points={
        group: [f"{name} = {target}" for name, target in points.items()]
        for group, points in entry_points.items()
    },
    packages=find_namespace_packages(ROOT, **tools["setuptools"]["packages"]["find"]),
    package_dir={"stackner": str(ROOT / "stackner")},
    package_data=tools["setuptools"]["package-data"],
)
