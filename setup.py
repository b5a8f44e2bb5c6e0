"""All metadata is here: colcon cannot read a [project] table in pyproject.toml."""

import hashlib
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

NODES = ["segmentation_node", "navigation_node", "autopilot_node", "sim_node", "replay_node"]
EXTRAS = {
    # launch_testing fails on pytest 9, and needs the next two.
    "test": ["pytest>=7,<9", "lark-parser", "osrf-pycommon", "pytest-xdist", "distributed>=2024.1", "playwright"],
    "dev": ["ruff", "mypy", "types-PyYAML", "colcon-core", "colcon-ros"],
    "cluster": ["distributed>=2024.1"],
    "view": ["open3d>=0.18"],
    "benchmarks": ["edt", "octomap-python", "ompl"],
}


def files_in(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).iterdir() if path.is_file())


class BuildWithFreshKernels(build_py):
    """Numba checks a cached kernel against its own file alone, and the cache outlives an upgrade. So each built module
    ends in a hash of them all, or a kernel would go on running the old code of what it calls in another file."""

    def run(self) -> None:
        if getattr(self, "editable_mode", False):
            return super().run()
        sources = {Path(self.build_lib, file): Path(file).read_bytes() for *_, file in sorted(self.find_all_modules())}
        mark = f"\n# Build {hashlib.sha256(b''.join(sources.values())).hexdigest()}\n".encode()
        for left_over in set(Path(self.build_lib, "uav_seg").rglob("*.py")) - set(sources):
            left_over.unlink()
        super().run()
        for path, source in sources.items():
            if path.read_bytes() != source + mark:  # older Numba goes by the file's date, and colcon builds often
                path.write_bytes(source + mark)


setup(
    name="uav_seg",
    version="0.2.0",
    description="Power-line-aware LiDAR segmentation and trajectory planning for drones",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["uav_seg", "uav_seg.*"]),
    package_data={
        "uav_seg.cloud": ["presets/*.yaml"],
        "uav_seg.inspection.report": ["page/*"],
        "uav_seg.models": ["weights/*.safetensors"],
        "uav_seg.training.data": ["class_maps/*.yaml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/uav_seg"]),
        ("share/uav_seg", ["package.xml"]),
        ("share/uav_seg/launch", files_in("launch")),
        ("share/uav_seg/config", files_in("config")),
        ("share/uav_seg/config/scenarios", files_in("config/scenarios")),
        ("share/uav_seg/config/sensors", files_in("config/sensors")),
        ("lib/uav_seg", files_in("libexec")),
    ],
    install_requires=[
        "jinja2>=3.0",
        "laspy>=2.6.1",
        "lazrs>=0.9",  # laspy's own extra stops at 0.8, which cannot read LAZ items of version 4
        "matplotlib>=3.6",
        "mcap>=1.2",
        # runtime/simd_codegen.py uses Numba's internals, which any minor release may change.
        "numba>=0.59,<0.69",
        "numpy>=1.26",
        "pillow>=9.1",
        "pydantic>=2.5",
        # It has no wheel for Linux on ARM, where building it would need Xerces.
        "pye57>=0.4.19; platform_machine == 'x86_64' or platform_machine == 'AMD64' or platform_machine == 'arm64'",
        "pypcd4>=1.1",
        "pyproj>=3.6",
        "PyYAML>=6",
        "rich>=13",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "scipy>=1.11",
        "torch>=2.4",
        "typer>=0.18",
        "zstandard>=0.22",
    ],
    extras_require={**EXTRAS, "all": [requirement for extra in EXTRAS.values() for requirement in extra]},
    entry_points={
        "console_scripts": [
            "uav-seg = uav_seg.cli.main:main",
            *(f"{node} = uav_seg.ros.{node}:main" for node in NODES),
        ]
    },
    cmdclass={"build_py": BuildWithFreshKernels},
    zip_safe=False,
)
