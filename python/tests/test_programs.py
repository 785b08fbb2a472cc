import kalpha
import numpy as np
import pytest
from conftest import needs_gpu

SOURCE = """kernel void turn(global const float2* from, global float* to, uint width, float factor) {
    size_t x = get_global_id(0), y = get_global_id(1);
    to[x * get_global_size(1) + y] = from[y * width + x].y * factor;
}"""
VALUES = (1j * np.arange(32).reshape(4, 8)).astype("c8")


@pytest.fixture
def gpu(device):
    if device == "cpu":
        with pytest.raises(kalpha.KalphaError, match="opencl"):
            kalpha.Program(SOURCE, device=device)
        pytest.skip("the CPU device runs no kernels")
    return device


def test_a_kernel_runs_from_text_from_a_file_and_after_saving(gpu, tmp_path):
    (tmp_path / "turn.cl").write_text(SOURCE)
    kalpha.Program(SOURCE, device=gpu).save(tmp_path / "turn.bin")
    for program in [
        kalpha.Program.from_file(tmp_path / "turn.cl", device=gpu),
        kalpha.Program.load(tmp_path / "turn.bin", device=gpu),
    ]:
        turned = np.zeros((8, 4), "f4")
        program.kernel("turn").launch((2, 1), (4, 4), np.asfortranarray(VALUES), turned, np.int64(8), 3)
        np.testing.assert_array_equal(turned, 3 * VALUES.imag.T)


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_a_kernel_changes_an_array_on_the_gpu_in_place(library):
    module = needs_gpu(library)
    upload = module.asarray if library == "cupy" else lambda values: module.as_tensor(values, device="cuda")
    turned = upload(np.zeros((8, 4), "f4"))
    kalpha.Program(SOURCE, device="cuda").kernel("turn").launch(1, (8, 4), upload(VALUES), turned, 8, 0.5)
    np.testing.assert_array_equal(turned.tolist(), VALUES.imag.T / 2)


def test_wrong_sources_and_arguments_are_refused(gpu):
    with pytest.raises(kalpha.KalphaError, match="misspelt"):
        kalpha.Program("kernel void f(global int* a) { *a = misspelt; }", device=gpu)
    turn = kalpha.Program(SOURCE, device=gpu).kernel("turn")
    to = np.zeros((8, 4), "f4")
    for threads, arguments, message in [
        (1, [VALUES, to, 8], "takes 4 arguments"),
        (1, [VALUES, to.astype("f8"), 8, 1], "holds double"),
        (1, [VALUES, to.T, 8, 1], "may write parameter `to`"),
        (1, [VALUES, to.tolist(), 8, 1], "may write parameter `to`"),
        (1, [VALUES, to, -8, 1], "`width` is a uint, which cannot hold -8"),
        (1, [VALUES, to, 8.5, 1], "cannot hold 8.5"),
        (1, [3, to, 8, 1], "must be an array"),
        (0, [VALUES, to, 8, 1], "threads must be"),
        (2 * kalpha.Device(gpu).limits["max_work_group_size"], [VALUES, to, 8, 1], "does not fit"),
    ]:
        with pytest.raises(kalpha.ArgumentError, match=message):
            turn.launch(1, threads, *arguments)
    assert not to.any()


def test_a_device_shows_the_limits_that_the_list_has(device):
    opened = kalpha.Device(device)
    (listed,) = (found for found in kalpha.devices() if found.id == opened.id)
    assert opened.limits.keys() == listed.limits.keys() >= {"local_memory", "max_image_3d", "vector_widths"}
    assert opened.limits["compute_units"] >= 1 and listed.limits["name"] == listed.name
