"""CUPTI, the second witness of allocations."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from e2e.scenarios import assert_clean, assert_found, command, overflow


@pytest.mark.parametrize("name", ["Bypass", "ProfilerLater", "ProfilerFirst"])
def test_scenario(name):
    assert_clean(f"witness.{name}")
    assert_found(f"witness.{name}", overflow(detector="check"))


@pytest.mark.parametrize(
    ("env", "options"), [({}, {"cupti": 0}), ({"NSYS_PROFILING_SESSION_ID": "1"}, {})]
)
def test_without_it_the_allocation_is_unknown_and_the_access_is_tried(env, options):
    run = harness.run_guarded(*command("witness.Bypass", "bad"), env=env, **options)
    assert (run.returncode, run.findings) == (0, [])


PROBE = """
import ctypes, json, sys
cupti = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
name, handle = ctypes.c_char_p(), ctypes.c_void_p()
names = [name.value.decode() for id in range(1, 2048)
         if cupti.cuptiGetCallbackName(1, id, ctypes.byref(name)) == 0]
callback = ctypes.CFUNCTYPE(None)(lambda: None)
print(json.dumps([ctypes.CDLL(None).cuptiSubscribe(ctypes.byref(handle), callback, None), names]))
"""


@pytest.mark.torch
@pytest.mark.skipif(harness.DEVICE != "sim", reason="a GPU runs the real one in the tests above")
def test_the_real_cupti_names_our_callbacks_and_answers_through_us():
    library = Path(harness.torch_python()).parent.parent / "lib" / "libcupti.so.12"

    def probe(**env):
        return json.loads(subprocess.check_output([sys.executable, "-c", PROBE, library], env=env))

    status, names = probe()
    source = (harness.ROOT / "runtime" / "hooks" / "witness.cc").read_text()
    wanted = set(re.findall(r'"(cuMem\w+)",?', source)) - {"cuMemFree"}
    assert len(wanted) == 10
    assert wanted <= set(names)
    assert probe(LD_PRELOAD=str(harness.LIBRARY)) == [status, names]


@pytest.mark.skipif(harness.DEVICE != "sim", reason="only the simulator preloads a CUPTI")
def test_of_two_copies_the_one_in_the_global_scope_is_used(tmp_path):
    """NVIDIA's 13.2, which PyPI's PyTorch loads, overflows its stack on the simulator's driver."""
    library = tmp_path / "libcupti.so.13"
    source = "void abort(void); int cuptiSubscribe(void) { abort(); }"
    build = ["-shared", "-fPIC", "-xc", "-", f"-Wl,-soname,{library.name}", "-o", library]
    subprocess.run([os.environ.get("CC", "cc"), *build], input=source, text=True, check=True)
    program = (
        "import sys, ctypes as c; c.CDLL(sys.argv[1]); print(c.CDLL('libcuda.so.1').cuInit(0))"
    )
    run = harness.run_guarded(sys.executable, "-c", program, library)
    assert (run.returncode, run.stdout) == (0, "0\n")
