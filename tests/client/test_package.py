"""driftbandit-client, installed outside the checkout with nothing but what it declares.

No registry is asked: its dependencies are taken from the environment of the tests.
"""

import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import driftbandit as db

ROOT = Path(__file__).parents[2]
PROGRAM = """
import asyncio, importlib, pkgutil, pydoc, sys
sys.path.insert(0, sys.argv[1])
import driftbandit as db

with db.Client(sys.argv[2], timeout=60) as client:
    banner = client.bandit(sys.argv[3], ["red", "blue"], "sw-ucb:window=50", sticky_for=60)
    banner.reward(banner.choose(key=17).id, 1)
    banner.export("log.csv")
    assert isinstance(banner.rank(2), db.Ranking) and banner.settings["sticky_for"] == 60

async def main():
    async with db.AsyncClient(sys.argv[2], timeout=60) as client:
        print((await (await client.bandit(sys.argv[3])).stats()).rewards)

asyncio.run(main())
for folder in ("client", "protocol"):
    for module in pkgutil.iter_modules([f"{db.__path__[0]}/{folder}"]):
        importlib.import_module(f"driftbandit.{folder}.{module.name}")
assert "Client" in pydoc.render_doc(db)
for other in ("db.Bandit", "db.Tracker", "from driftbandit import diagnose",
              "import driftbandit.live.river", "import driftbandit.__main__"):
    try:
        exec(other)
    except ImportError as error:
        print("Install driftbandit" in str(error))
"""


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def dependencies(package):
    for requirement in map(Requirement, package.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield (found := distribution(requirement.name))
            yield from dependencies(found)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_is_small_works_and_says_what_else_to_install(source, service, name, tmp_path):
    clone, target = tmp_path / "clone", tmp_path / "installed"
    for folder in ("src", "packages"):
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "LICENSE", clone)
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", target]
    if source == "git":
        who = "-c", "user.name=test", "-c", "user.email=test@example.com"
        for command in (["init"], ["add", "."], [*who, "commit", "--no-gpg-sign", "-m", "All"]):
            run("git", *command, cwd=clone)
        url = f"git+{clone.as_uri()}#subdirectory=packages/client"
        run(*pip, "--no-build-isolation", url, cwd=tmp_path)
    else:  # by way of an sdist, as `python -m build` goes
        build = sys.executable, "-m", "hatchling", "build", "-d", tmp_path, "-t"
        run(*build, "sdist", cwd=clone / "packages/client")
        shutil.unpack_archive(next(tmp_path.glob("*.tar.gz")), tmp_path / "sdist")
        run(*build, "wheel", cwd=next((tmp_path / "sdist").iterdir()))
        run(*pip, *tmp_path.glob("*.whl"), cwd=tmp_path)
    shutil.rmtree(clone)

    (package,) = Distribution.discover(path=[str(target)])
    for file in {file for one in dependencies(package) for file in one.files}:
        if ".." not in file.parts and file.locate().exists():
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            (target / file).symlink_to(file.locate())
    assert sum(file.stat().st_size for file in target.rglob("*")) <= 30e6
    assert (package.name, package.version) == ("driftbandit-client", db.__version__)
    printed = run(sys.executable, "-ISB", "-c", PROGRAM, target, service.url, name, cwd=tmp_path)
    assert (tmp_path / "log.csv").stat().st_mode & 0o777 == 0o600
    assert printed.split() == ["1", *["True"] * 5]


def test_it_asks_for_the_same_versions_as_the_full_package():
    full, small = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "packages/client")
    )
    assert set(small["dependencies"]) < set(full["dependencies"])
    assert small["requires-python"] == full["requires-python"]
