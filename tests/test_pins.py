"""The requirements files hold exactly what pyproject.toml needs. `scripts/pin` mends a failure here."""

import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.environment import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


def applying(lines, extra=""):
    """The requirements among these lines that apply to this machine."""
    requirements = [Requirement(line) for line in lines if line and not line.startswith(("#", "-"))]
    return [each for each in requirements if not each.marker or each.marker.evaluate({"extra": extra})]


def pins(file):
    pinned = applying((CHECKOUT / file).read_text().splitlines())
    return {canonicalize_name(each.name): str(each.specifier).removeprefix("==") for each in pinned}


def needed_by(lines):
    """These requirements and all that they need in turn, by the metadata of the installed packages."""
    found, waiting = set(), applying(lines)
    while waiting:
        if (requirement := waiting.pop()) not in found:
            found.add(requirement)
            for extra in {"", *requirement.extras}:
                waiting += applying(metadata.requires(requirement.name) or [], extra)
    return found


def assert_pinned(requirements, versions):
    assert set(versions) == {canonicalize_name(each.name) for each in requirements}
    for each in requirements:
        assert each.specifier.contains(versions[canonicalize_name(each.name)], prereleases=True), each


def test_the_runtime_pins_are_what_the_platform_needs_and_no_more():
    assert_pinned(needed_by(PROJECT["dependencies"]), pins("requirements.txt"))


def test_the_demos_pins_add_its_extra():
    needed = needed_by([*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["demo"]])

    assert_pinned(needed, pins("requirements.txt") | pins("requirements-demo.txt"))


def test_the_development_pins_add_every_extra_and_repeat_nothing():
    runtime = pins("requirements.txt") | pins("requirements-demo.txt")
    development = pins("requirements-dev.txt")
    extras = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]

    assert not set(runtime) & set(development)
    assert_pinned(needed_by([*PROJECT["dependencies"], *extras]), runtime | development)


def lower_bounds(requirements):
    """The highest `>=` that these requirements give for each package."""
    bounds = {}
    for requirement in requirements:
        name = canonicalize_name(requirement.name)
        for each in requirement.specifier:
            if each.operator == ">=":
                bounds[name] = max(Version(each.version), bounds.get(name, Version("0")))
    return bounds


def test_no_lower_bound_is_left_to_an_extra_where_pip_check_would_miss_it():
    needed = needed_by(PROJECT["dependencies"])
    checked = lower_bounds(each for each in needed if "extra" not in str(each.marker))

    assert checked == lower_bounds(needed)


def test_both_packages_have_one_version():
    client = tomllib.loads((CHECKOUT / "client" / "pyproject.toml").read_text())["project"]

    assert client["version"] == PROJECT["version"]
