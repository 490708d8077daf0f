"""The wheel, and the examples in the manual."""

import ast
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in page.read_text("utf-8")
]


def test_the_wheel_holds_every_module_and_no_top_level_kernels(tmp_path):
    pytest.importorskip("build.__main__")
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "build")
    )
    command = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    modules = {
        (Path(folder) / name).relative_to(ROOT).as_posix()
        for folder, _, names in os.walk(ROOT / "gputrees", followlinks=True)
        for name in names
        if name.endswith((".py", ".typed", ".html"))
    }
    assert packed == modules


def test_importing_touches_no_gpu_library():
    program = "import sys, gputrees; print(sorted({'cupy', 'numba.cuda'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "[]\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_manual_shows(page, tmp_path, monkeypatch, capsys):
    plt = pytest.importorskip("matplotlib.pyplot")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    scope = {}
    for code, shown in re.findall(
        r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", page.read_text("utf-8"), re.DOTALL
    ):
        exec(code, scope)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()
    plt.close("all")


def test_a_clone_without_symbolic_links_imports(tmp_path):
    ignored = shutil.ignore_patterns("kernels", "__pycache__")
    for name in ("gputrees", "kernels"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=ignored)
    (tmp_path / "gputrees" / "kernels").write_text("../kernels")  # as Git on Windows leaves it
    program = "import gputrees.kernels.layout as layout; print(layout.__file__)"
    found = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert Path(found.strip()).samefile(tmp_path / "kernels" / "layout.py")


def imports_of(path, package):
    """The modules of ours that a file imports at its top."""
    for node in ast.parse(path.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
            yield module


def test_imports_run_one_way():
    order = "kernels alerts device data evaluation model growth estimators"
    order = f"{order} export storage inspection reporting distributed cli __main__".split()
    graph = {}
    for path in [*ROOT.glob("gputrees/*.py"), *ROOT.glob("gputrees/*/**/*.py")]:
        parts = path.relative_to(ROOT).with_suffix("").parts
        if parts[-1] != "__init__":
            graph[".".join(parts)] = set(imports_of(path, ".".join(parts[:-1])))
    for module, imported in graph.items():
        places = [order.index(dotted.split(".")[1]) for dotted in imported & graph.keys()]
        assert max(places, default=0) <= order.index(module.split(".")[1]), module
    assert "gputrees.kernels.cpu.backend" in graph
    TopologicalSorter(graph).prepare()  # raises on a circle


def test_a_warmed_cache_survives_a_reinstall_elsewhere(tmp_path):
    def run(site, *arguments):
        shutil.copytree(ROOT / "gputrees", tmp_path / site / "gputrees", copy_function=shutil.copy)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": ""}
        environment["NUMBA_OPT"] = "0"  # the same files, made sooner
        command = [sys.executable, *arguments]
        subprocess.run(command, cwd=tmp_path / site, env=environment, check=True)
        return {file: file.stat().st_mtime_ns for file in (tmp_path / "cache").rglob("*.nb?")}

    warmed = run("one", "-m", "gputrees", "warm", "--models", "quantile")
    program = "import gputrees as gt; gt.RandomForestRegressor().fit([[0.], [1.]], [0, 1])"
    assert warmed and run("other", "-c", program) == warmed
