import kalpha
import numpy as np
import pytest
from conftest import CENTER, THETA, attenuation, distance, geometry

VALUES = np.round(100 * attenuation()).astype("f4")


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


FORMS = {
    **{
        name: lambda values, name=name: values.astype(name)
        for name in ["u1", "i2", "u4", "i8", "f2", "f8", "g", ">f4", ">u2", ">f8"]
    },
    "Fortran": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 2, axis=-1)[..., ::2],
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned and read-only": unaligned,
    "lists": lambda values: values.tolist(),
    "masked nowhere": np.ma.array,
}


@pytest.mark.filterwarnings("ignore:.*attenuation")
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_same_bits(form):
    for work in [
        lambda values: kalpha.reconstruct(values, angles=THETA, center=CENTER, data="attenuation"),
        kalpha.Projector(geometry()).adjoint,
        lambda values: kalpha.calc("v + IMG_VAL(x + 1, y, in_0)", values, border="wrap"),
    ]:
        np.testing.assert_array_equal(work(FORMS[form](VALUES)), work(VALUES))
    if form != "g":
        assert distance(kalpha.fft.rfftn(FORMS[form](VALUES)), np.fft.rfftn(VALUES.astype("f8"))) < 2e-6


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (VALUES + 1j, "real"),
        (np.ma.masked_less(VALUES, 1), "masked"),
        ([[1], [1, 2]], "array"),
        (None, "numbers"),
    ],
)
def test_what_is_no_real_array_is_refused(values, message):
    with pytest.raises(kalpha.ArgumentError, match=message):
        kalpha.Projector(geometry()).adjoint(values)


def test_one_liners_run_on_arrays_and_files(device, tmp_path):
    stack, frame = attenuation(4), np.arange(1, 385, dtype="u2").reshape(4, 96)
    found = kalpha.calc("out_px = k * in_1_px / in_0_px", frame, stack, define={"k": 3}, device=device)
    assert distance(found, 3 * stack / frame) < 1e-6
    np.save(tmp_path / "stack.npy", stack)
    kalpha.calc("v + frame", tmp_path / "stack.npy", output=tmp_path / "out.npy", device=device)
    assert distance(np.load(tmp_path / "out.npy"), stack + np.arange(120)[:, None, None]) < 1e-6
    assert kalpha.calc("2 * v", [1, 2], device=device).tolist() == [2, 4]
    for line, inputs in [("v +", [stack]), ("v + in_1_px", [stack]), ("v + in_1_px", [stack, frame.T])]:
        with pytest.raises(kalpha.KalphaError):
            kalpha.calc(line, *inputs, device=device)
