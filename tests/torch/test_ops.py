"""The common ops, which the bridge follows by wrappers and not through RecordFunction."""

import re
import statistics

import harness
import pytest

pytestmark = pytest.mark.torch


@pytest.fixture
def run(program):
    def case(name, **variables):
        env = {"EXTENSION": str(harness.BUILD / "tests/torch/libextension.so"), **variables}
        command = (harness.torch_python(), program("ops.py"), name)
        return harness.run_guarded(*command, env=env, halt_on_error=0)

    return case


def lines(stack):
    return [frame["line"] for frame in stack if (frame["file"] or "").endswith("ops.py")]


@pytest.mark.parametrize(
    ("case", "op"),
    [
        ("argument", "aten::neg"),
        ("list", "aten::_foreach_sqrt"),
        ("list_reference", "aten::cat"),
        ("optional", "aten::native_layer_norm"),
    ],
)
def test_each_kind_of_argument_gives_its_shape(run, marked_lines, case, op):
    (finding,) = run(case).findings
    assert finding["op"] == op
    assert (finding["tensor"]["shape"], finding["tensor"]["as_allocated"]) == ([4, 6], False)
    assert marked_lines("ops.py", "inside")[0] in lines(finding["stack"])


def test_a_built_in_kernel_that_overflows_has_its_op_and_line(run, marked_lines):
    result = run("short_storage")
    (finding,) = result.findings
    assert re.search(r"launched +\S*ops.py:\d+ in short_storage", result.stderr)
    assert (finding["op"], finding["offset"]) == ("aten::fill_", 136)
    assert (finding["tensor"]["shape"], finding["tensor"]["strides"]) == ([7, 5], [1, 7])
    assert lines(finding["stack"])[:1] == marked_lines("ops.py", "short")


def test_a_short_storage_is_swept_though_its_shape_is_no_news(run):
    (finding,) = run("short_storage_late").findings
    assert (finding["op"], finding["detector"]) == ("aten::fill_", "redzone")


@pytest.mark.skipif(harness.DEVICE != "sim", reason="only the simulator lists its calls")
def test_the_steps_of_training_are_swept_ever_more_rarely(run):
    result = run("training", GPUGUARD_SIM_TRACE="1")
    assert (result.returncode, result.findings) == (0, [])
    steps = [step.count("cuLaunchKernel") for step in result.stderr.split("step ")[1:]]
    own = result.summaries[0]["launches"]["fenced"] // len(steps)
    # A sweep is two more launches. The 16th step is due for them, and the next ones are not.
    assert steps[15] > 2 * own
    assert statistics.median(steps[16:]) == own, steps


def test_an_op_that_raises_is_closed(run, marked_lines):
    (finding,) = run("after_an_error").findings
    assert finding["op"] is None
    assert marked_lines("ops.py", "after")[0] in lines(finding["stack"])


def test_each_call_of_one_frame_has_its_own_line(run, marked_lines):
    (finding,) = run("made_in_turn").findings
    assert lines(finding["allocation"]["created"])[:1] == marked_lines("ops.py", "second")


def test_the_profiler_still_sees_them_forward_and_backward(run):
    result = run("profiled")
    assert (result.returncode, result.findings) == (0, [])
    assert result.stdout.splitlines() == [
        "aten::tanh [[4, 6]]",
        "aten::tanh_backward [[4, 6], [4, 6]]",
    ]
