"""Packages dnoc_tf. Tool settings are in pyproject.toml, and tested versions in constraints.txt."""

import pathlib
import re

from setuptools import find_packages, setup

ROOT = pathlib.Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (ROOT / "dnoc_tf/__init__.py").read_text("utf-8"))[0]
SERVE = ["fastapi>=0.115", "python-multipart>=0.0.18", "uvicorn>=0.30"]

setup(
    name="dnoc_tf",
    version=VERSION,
    description="Decoupled Novel Object Captioner (DNOC) for TensorFlow 2",
    long_description=(ROOT / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10,<3.13",
    # The gin files go inside the package: at the top level they would shadow gin-config.
    packages=[*find_packages(include=["dnoc_tf", "dnoc_tf.*"]), "dnoc_tf.gin"],
    package_dir={"dnoc_tf.gin": "gin"},
    package_data={
        "dnoc_tf": ["py.typed", "bundled/*.*", "bundled/*/*", "bundled/*/*/*"],
        "dnoc_tf.datasets": ["written/*.csv"],
        "dnoc_tf.outputs": ["report.*"],
        "dnoc_tf.gin": ["*.gin"],
    },
    include_package_data=False,
    install_requires=[
        "absl-py>=1.4",
        "ai-edge-litert>=2.4",
        "beautifulsoup4>=4.13",
        "flatbuffers",
        "gdown>=7",
        "gin-config>=0.5,<0.6",
        "huggingface-hub>=0.25",
        "inflect>=7.1",
        "jinja2>=3.1",
        "keras>=3.10",
        "lemminflect>=0.2.3",
        "lxml>=5",
        "matplotlib>=3.8",
        "ml-dtypes>=0.5",
        "numpy>=1.26",
        "onnxruntime>=1.20",
        "pillow>=11.3",
        "pillow-heif>=1.8.1",  # Earlier ones may bring a libheif that a crafted photo can exploit.
        "protobuf",
        "pycocoevalcap==1.2",
        "pycocotools>=2.0.8",
        "pyyaml>=6",
        "rapidocr>=3.10,<3.11",  # Its wheel holds its models, which change between releases.
        "regex",
        "safetensors>=0.4.1",
        "sentencepiece>=0.2",
        "setuptools<81",  # TensorBoard and the Model Garden import pkg_resources.
        "tensorflow>=2.20,<2.21",
        "tf-models-official>=2.20,<2.21",
        "tqdm>=4.66",
    ],
    extras_require={
        "serve": SERVE,
        "beam": ["apache-beam>=2.60"],
        "dev": [
            *SERVE,
            "datasets",
            "httpx",
            "hypothesis",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "uv",
        ],
        "gpu": ["tensorflow[and-cuda]>=2.20,<2.21"],
    },
    entry_points={"console_scripts": ["dnoc = dnoc_tf.__main__:main"]},
)
