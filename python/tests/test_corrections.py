import kalpha
import numpy as np
import pytest
from conftest import CENTER, COLUMNS, THETA, VIEWS, attenuation, counts, distance
from kalpha import corrections


def test_the_flat_field_gives_the_line_integrals(scan_file, device):
    views, flats, darks = counts()
    found = corrections.flat_field(views, flats, darks, device=device)
    assert distance(found, -np.log((views - 100.0) / (flats[0] - 100.0))) < 1e-5
    assert distance(kalpha.correct(scan_file, rows=slice(1, 3), device=device), found[:, 1:]) < 1e-6
    assert (
        distance(corrections.flat_field(views[:, 1], flats[0, 1], darks[0, 1], device=device), found[:, 1])
        < 1e-6
    )


def test_zingers_go_and_the_rest_stays(device):
    clean = attenuation(8)
    spoilt = clean.copy()
    spoilt[50, 4, 40] -= 0.7
    found = corrections.remove_zingers(spoilt, device=device)
    assert abs(found[50, 4, 40] - clean[50, 4, 40]) < 0.05
    found[50, 4, 40] = clean[50, 4, 40]
    assert distance(found, clean) < 1e-5


def test_a_stripe_goes(device):
    clean = attenuation()
    spoilt = clean + 0.1 * (np.arange(COLUMNS) == 70)
    for method in ["vo", "wavelet", "mean"]:
        found = corrections.remove_rings(spoilt, method, width=4, device=device)
        assert abs((found - clean)[..., 70].mean()) < 0.02, method


def test_a_wire_on_the_axis_stays_whether_the_centre_is_given_or_found():
    wire = 0.1 * np.sqrt(np.maximum(2.5**2 - (np.arange(COLUMNS) - CENTER) ** 2, 0))
    half_turn = attenuation() + wire.astype("f4")
    full_turn = attenuation(theta=2 * THETA) + wire.astype("f4")
    assert distance(kalpha.correct(half_turn, angles=THETA, rings="vo"), half_turn) < 1e-3
    assert distance(kalpha.correct(half_turn, angles=THETA, rings="vo", center=CENTER), half_turn) < 1e-3
    for views in [half_turn, full_turn]:
        for center in [None, CENTER]:
            assert distance(corrections.remove_rings(views, center=center), views) < 1e-3


def test_a_stripe_goes_with_a_warning_where_no_centre_can_be_found():
    too_narrow = np.zeros((VIEWS, 15), "f4")
    too_narrow[:, 4] = 0.1
    with pytest.warns(kalpha.KalphaWarning, match="no centre was found.*`center`"):
        assert abs(corrections.remove_rings(too_narrow, "mean")).max() < 1e-3


def test_phase_retrieval_damps_a_wave_as_paganin_says(device):
    wave = 0.01 * np.cos(2 * np.pi * np.arange(256) / 16)
    views = np.broadcast_to(-np.log(0.5 + wave), (4, 8, 256))
    found = corrections.retrieve_phase(views, 50, energy=20, distance="10mm", pixel_size=1e-6, device=device)
    damping = 1 + np.pi * (1.23984e-9 / 20) * 0.01 * 50 / 16e-6**2
    assert distance(np.exp(-found[2, 4, 64:192]) - 0.5, wave[64:192] / damping) < 0.01


def test_binning_hardening_and_the_tilt_follow_their_formulas():
    views = attenuation(4)
    assert distance(corrections.bin_pixels(views, 2), views.reshape(VIEWS, 2, 2, -1, 2).mean((2, 4))) < 1e-6
    assert distance(corrections.correct_hardening(views, (1, 0.2)), views + 0.2 * views**2) < 1e-6
    across, down = np.arange(COLUMNS) - CENTER, np.arange(40)[:, None] - 19.5
    leaning = np.broadcast_to(
        np.exp(-((across * np.cos(0.05) - down * np.sin(0.05)) ** 2) / 50), (4, 40, COLUMNS)
    )
    with pytest.warns(kalpha.KalphaWarning, match="tilt"):
        upright = corrections.straighten(leaning, 0.05, CENTER)
    assert distance(upright[0, 8], np.exp(-(across**2) / 50)) < 1e-3


def test_correcting_first_changes_nothing(scan_file):
    given = {"zingers": True, "rings": "mean", "ring_width": 3, "hardening": (1, 0.1)}
    in_steps = kalpha.reconstruct(kalpha.correct(scan_file, **given), angles=THETA, center=CENTER)
    assert distance(in_steps, kalpha.reconstruct(scan_file, center=CENTER, **given)) < 1e-5
