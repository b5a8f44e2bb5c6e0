"""Imports point one way, and heavy libraries stay where they belong."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "uav_seg"
LAYERS = [
    "errors runtime config cloud executors ops",
    "io models segmentation lines mapping planning flight sensing bags autopilot rescaled_grid",
    "pipeline pilot api sim inspection missions training replay view",
    "ros cli __init__ __main__",
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts.split()}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def first(name):
    return name.partition(".")[0]


def imported_by(statements):
    """The modules of the package, and the libraries, that the statements import. Ruff forbids relative imports."""
    names = set()
    for node in statements:
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{name.name}" for name in node.names)}
        elif isinstance(node, ast.Import):
            names |= {name.name for name in node.names}
    own = {name.removeprefix("uav_seg.") for name in names if first(name) == "uav_seg"}
    modules = {module for name in own for module in (name, f"{first(name)}.__init__") if module in MODULES}
    return modules, set(map(first, names)) - {"uav_seg"} - sys.stdlib_module_names


ANYWHERE = {module: imported_by(ast.walk(tree)) for module, tree in MODULES.items()}
AT_THE_TOP = {module: imported_by(tree.body) for module, tree in MODULES.items()}
EDGES = [(module, used) for module, (own, _) in ANYWHERE.items() for used in own if first(used) != first(module)]


def reached_from(prefixes, imports):
    """Every module whose name starts so, and what those import in turn."""
    modules = [module for module in MODULES if module.startswith(prefixes)]
    assert len(modules) >= len(prefixes)
    for module in modules:
        modules += imports[module][0].difference(modules)
    return modules


def libraries_loaded_with(*prefixes):
    return set().union(*(AT_THE_TOP[module][1] for module in reached_from(prefixes, AT_THE_TOP)))


def test_every_part_has_a_layer():
    assert set(map(first, MODULES)) == set(LAYER_OF)


def test_no_part_imports_a_layer_above_it():
    assert EDGES and [edge for edge in EDGES if LAYER_OF[first(edge[1])] > LAYER_OF[first(edge[0])]] == []


def test_no_parts_import_each_other_in_a_loop():
    uses = {part: {first(used) for module, used in EDGES if first(module) == part} for part in LAYER_OF}
    assert set(TopologicalSorter(uses).static_order()) == set(LAYER_OF)  # a loop raises, and names its parts


@pytest.mark.parametrize("start", ["pilot", "replay.", "ros.navigation_node", "ros.replay_node", "ros.autopilot_node"])
def test_real_flights_and_their_replays_do_not_import_the_simulator(start):
    assert [module for module in reached_from((start,), ANYWHERE) if first(module) == "sim"] == []


def test_benchmarks_import_no_tests():
    tests = {"test", "pytest", *(path.stem for path in (ROOT / "test").rglob("*.py"))} - {"__init__"}
    sources = {path.name: path.read_text() for path in (ROOT / "benchmarks").rglob("*.py")}
    used = {name: imported_by(ast.walk(ast.parse(source)))[1] & tests for name, source in sources.items()}
    assert used and {name: modules for name, modules in used.items() if modules} == {}
    assert [name for name, source in sources.items() if "sys.path" in source] == []


def test_no_module_only_forwards_to_others():
    def is_its_own(node):
        is_listing = isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
        return not (is_listing or isinstance(node, (ast.Import, ast.ImportFrom, ast.Expr)))

    hollow = {module for module, tree in MODULES.items() if ANYWHERE[module][0] and not any(map(is_its_own, tree.body))}
    assert hollow <= {"api.__init__", "__main__"}  # the package's front doors


@pytest.mark.parametrize(
    ("stage", "barred"),
    [
        ("models", "segmentation mapping planning autopilot"),
        ("segmentation", "mapping planning autopilot"),
        ("lines", "io models segmentation mapping planning autopilot"),
        ("mapping", "models segmentation planning autopilot"),
        ("planning", "models segmentation flight autopilot"),
        ("flight", "models segmentation autopilot"),
        ("io", "mapping planning flight missions"),
        ("autopilot", "models segmentation"),
        ("pipeline", "models segmentation sim replay"),
    ],
)
def test_stages_point_along_the_pipeline_and_flight_needs_no_model(stage, barred):
    assert [edge for edge in EDGES if first(edge[0]) == stage and first(edge[1]) in barred.split()] == []


@pytest.mark.parametrize(("library", "home"), [("rclpy", "ros"), ("open3d", "view"), ("typer", "cli"), ("rich", "cli")])
def test_a_library_has_one_home(library, home):
    assert {first(module) for module, (_, libraries) in ANYWHERE.items() if library in libraries} == {home}


def test_the_safety_path_does_not_import_torch():
    parts = ("mapping", "planning", "flight", "pipeline", "pilot", "autopilot")
    users = {first(module) for module, (_, libraries) in ANYWHERE.items() if "torch" in libraries}
    assert "models" in users and users.isdisjoint(parts)
    assert "torch" not in libraries_loaded_with(*parts, "ros.navigation_node", "ros.autopilot_node")


def test_launch_files_need_nothing_from_pip():
    """`ros2 launch` runs on the system's Python, which does not see the virtual environment."""
    assert libraries_loaded_with("__init__", "ros.launching") <= {"ament_index_python", "launch", "launch_ros", "yaml"}


def test_help_loads_no_heavy_library():
    assert libraries_loaded_with("__init__", "cli.") <= {"typer", "rich", "yaml"}


def test_planning_with_no_model_does_not_import_torch(tmp_path):
    (tmp_path / "floor.xyz").write_text("".join(f"{x} {y} 0\n" for x in range(20) for y in range(20)))
    code = "import sys; from uav_seg.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    query = ["--start", "4", "10", "5", "--goal", "15", "10", "5", "--out", tmp_path / "trajectory.csv"]
    command = [sys.executable, "-c", code, "plan", tmp_path / "floor.xyz", "--model", "none", *query]
    assert subprocess.run(command).returncode == 0
