"""A scanner's file, a white level, a helix and the fit of beam hardening, through the package."""

import kalpha
import numpy as np
import pytest
import tifffile
from conftest import distance
from test_cone import COLUMNS, CONE, ROWS, SOURCE, THETA, phantom, vectors, views


def test_a_scanners_file_gives_what_its_keywords_would(tmp_path):
    counts = np.round(6e4 * np.exp(-views(vectors()))).astype("u2")
    for number, frame in enumerate(counts, 1):
        tifffile.imwrite(tmp_path / f"a_{number:04}.tif", frame)
    (tmp_path / "a.xtekct").write_text(
        "[XTekCT]\nName=a\nSrcToObject=20\nSrcToDetector=40\nDetectorPixelSizeX=0.2\n"
        "Projections=72\nAngularStep=-5\nWhiteLevel=60000\n"
    )
    expected = kalpha.reconstruct(counts, flats=60000, angles=THETA, **CONE)
    assert distance(expected, phantom()) < 0.04
    assert distance(kalpha.reconstruct(tmp_path), expected) < 0.01
    (tmp_path / "a.xtekct").write_text((tmp_path / "a.xtekct").read_text().replace("=-5", "=5"))
    with pytest.warns(kalpha.KalphaWarning, match="turns the other way"):
        assert distance(kalpha.reconstruct(tmp_path / "a.xtekct"), expected) < 0.01


@pytest.mark.parametrize("source", [SOURCE, None])
def test_a_helix_is_projected_and_reconstructed(source):
    angles = np.linspace(0, 8 * np.pi, 4 * 72 + 1)
    helix = {"feed": 14, "slices": ROWS, "angle_unit": "rad"}
    if source:
        geometry = kalpha.ConeBeam(angles, COLUMNS, 20, source_axis=source, source_detector=source, **helix)
    else:
        geometry = kalpha.ParallelBeam(angles, COLUMNS, rows=20, **helix)
    seen = kalpha.project(phantom(), geometry)
    # The first view passes below all of the sample.
    assert seen[0].max() < 0.01 * seen.max()
    beam = CONE if source else {"pixel_size": "100um"}
    found = kalpha.reconstruct(seen, angles=angles, angle_unit="rad", feed="1.4mm", slices=ROWS, **beam)
    assert distance(found, phantom()) < 0.06


def test_the_report_has_the_hardening_that_was_found():
    places = np.arange(96) - 47.5 - 3 * np.cos(THETA / 2)[:, None, None] + np.zeros((8, 1))
    lengths = 0.05 * np.sqrt(np.maximum(36**2 - places**2, 0))
    # The polynomial p + 0.2 p² gives the lengths back.
    hardened = (np.sqrt(1 + 0.8 * lengths) - 1) / 0.4
    report = kalpha.reconstruct(hardened, angles=THETA / 2, hardening="auto", full_output=True)[1]
    linear, square = report.hardening["coefficients"][:2]
    assert abs(square / linear - 0.2) < 0.03
