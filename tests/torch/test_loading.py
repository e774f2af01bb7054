"""The preload builds, finds and loads the bridge by itself, or says what is missing."""

import os
import re
import shlex
import shutil
import subprocess

import harness
import pytest

pytestmark = pytest.mark.torch

MISSING = "no PyTorch bridge"


@pytest.fixture(scope="module")
def bad_label(program):
    return lambda how="loss_with_bad_label": (harness.torch_python(), program("bad_label.py"), how)


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture(scope="module")
def prepared():
    """The bridge in the user's own cache."""
    command = [harness.GPUGUARD, "prepare", "--python", harness.torch_python()]
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture
def quick_compiler(tmp_path, prepared):
    """Stands in for a real build by copying its result, and notes each bridge that it makes."""
    made, real = shlex.quote(str(tmp_path / "made")), shlex.quote(prepared)
    body = f"""for output; do :; done
        case $output in *.so) echo >> {made}; sleep 2; cp {real} "$output";; esac"""
    return {"CXX": script(tmp_path / "quick c++", body)}


def kinds(result):
    return [finding["kind"] for finding in result.findings]


@pytest.mark.parametrize("how", ["driver_before_torch", "without_the_gil", "on_a_thread"])
def test_first_tensor_is_known(bad_label, marked_lines, how):
    (finding,) = harness.run_guarded(*bad_label(how)).findings
    assert (finding["index"]["position"], finding["index"]["value"]) == ([1, 4, 2], 255)
    assert finding["allocation"]["bytes"] == 840
    for stack, mark in (finding["stack"], "fault"), (finding["allocation"]["created"], "created"):
        assert marked_lines("bad_label.py", mark)[0] in [frame["line"] for frame in stack]


def test_bare_preload_gives_the_same_report(bad_label):
    def report(result):
        found = re.search(r"^==\d+== gpuguard: bad.*\n(  .*\n)+", result.stderr, re.MULTILINE)
        return result.returncode, re.sub(r"==\d+==|0x[0-9a-f]+", "", found[0])

    assert report(harness.run_preloaded(*bad_label())) == report(harness.run_guarded(*bad_label()))


def test_ranks_that_start_together_build_once(bad_label, tmp_path, quick_compiler):
    ranks = ("sh", "-c", '"$@" & "$@" & "$@" & wait', "sh", *bad_label())
    result = harness.run_guarded(*ranks, env=quick_compiler, cache_dir=tmp_path / "cache")
    assert kinds(result) == ["bad-index"] * 3
    assert (tmp_path / "made").read_text() == "\n"


def test_a_moved_cache_needs_no_compiler_and_is_not_written(bad_label, tmp_path, prepared):
    (tmp_path / "bridge").mkdir()
    shutil.copy(prepared, tmp_path / "bridge")
    result = harness.run_guarded(*bad_label(), env={"CXX": "absent"}, cache_dir=tmp_path)
    assert kinds(result) == ["bad-index"]
    assert len(list((tmp_path / "bridge").iterdir())) == 1


def test_without_a_compiler_it_says_so_once_and_carries_on(bad_label, tmp_path, prepared):
    (tmp_path / "bridge").mkdir()
    with open(shutil.copy(prepared, tmp_path / "bridge"), "r+b") as damaged:
        damaged.truncate(20000)
    result = harness.run_guarded(*bad_label(), env={"CXX": "absent"}, cache_dir=tmp_path)
    assert kinds(result) == ["device-assert"]
    assert result.stderr.count(MISSING) == result.stderr.count("CXX=absent was not found") == 1


def test_an_unwritable_cache_is_replaced(bad_label, tmp_path, quick_compiler):
    (tmp_path / "file").touch()
    env = {**quick_compiler, "TMPDIR": str(tmp_path)}
    result = harness.run_guarded(*bad_label(), env=env, cache_dir=tmp_path / "file")
    assert kinds(result) == ["bad-index"]
    assert result.stderr.count("cannot write to the cache") == 1


def test_a_failed_build_names_its_log(tmp_path):
    command = [harness.GPUGUARD, "prepare", "--python", harness.torch_python()]
    env = {"CXX": script(tmp_path / "c++", "echo no such flag; false")}
    result = harness.run_native(*command, "--cache-dir", tmp_path, env=env)
    (log,) = tmp_path.glob("bridge/*.log")
    assert result.returncode == 1 and str(log) in result.stderr
    assert "no such flag" in log.read_text()


def test_python_without_torch_is_left_alone(tmp_path):
    code = (
        "import ctypes, sys; ctypes.CDLL('libcuda.so.1').cuInit(0); print('torch' in sys.modules)"
    )
    result = harness.run_guarded(harness.torch_python(), "-c", code, cache_dir=tmp_path)
    assert (result.returncode, result.stdout) == (0, "False\n")
    assert MISSING not in result.stderr and not (tmp_path / "bridge").exists()


@pytest.mark.parametrize("abi", [0, 1])
def test_the_bridge_is_built_for_the_string_abi_of_its_pytorch(tmp_path, abi):
    torch = tmp_path / "torch"
    for name in ("lib/libc10_cuda.so", "lib/libtorch_cpu.so", "include/ATen/record_function.h"):
        (torch / name).parent.mkdir(parents=True, exist_ok=True)
        (torch / name).touch()
    (torch / "__init__.py").touch()
    (torch / "version.py").write_text("__version__ = '2.6.0'")
    # As in the wheels of 2.6, a part of the C++ library is linked in, with the new ABI's names.
    source = """#include <string>
        namespace c10 { struct Error { void add_context(std::string); }; }
        void c10::Error::add_context(std::string) {}
        namespace std::__cxx11 { void linked_in() {} }"""
    flag = f"-D_GLIBCXX_USE_CXX11_ABI={abi}"
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    build = [*compiler, flag, "-shared", "-fPIC", "-xc++", "-", "-o", torch / "lib/libc10.so"]
    subprocess.run(build, input=source, text=True, check=True)

    noting = f'echo "$@" >> {tmp_path}/flags; for output; do :; done; touch "$output"'
    env = {**os.environ, "PYTHONPATH": str(tmp_path), "CXX": script(tmp_path / "c++", noting)}
    prepare = [harness.GPUGUARD, "prepare", "--python", harness.torch_python()]
    subprocess.run([*prepare, "--cache-dir", tmp_path / "cache"], env=env, check=True)
    assert flag in (tmp_path / "flags").read_text().split()
