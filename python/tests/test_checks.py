import pickle

import kalpha
import numpy as np
import pytest
from conftest import CENTER, THETA, attenuation, counts


def checks_of(result):
    return [finding.check for finding in result.findings]


def test_wrong_angles_raise_an_error_that_has_the_findings():
    for function in [kalpha.reconstruct, kalpha.find_center]:
        with pytest.raises(kalpha.InputError, match="ignore") as caught:
            function(attenuation(), angles=2 * THETA)
        assert checks_of(caught.value) == ["angles"]
        assert "angles=np.radians(np.linspace(0, 180, views, endpoint=False))" in str(caught.value)
        assert "--" not in str(caught.value) + caught.value.findings[0].message
        assert checks_of(pickle.loads(pickle.dumps(caught.value))) == ["angles"]


def test_an_error_of_another_cause_has_no_findings():
    with pytest.raises(kalpha.KalphaError) as caught:
        kalpha.reconstruct("absent.h5")
    assert checks_of(caught.value) == []


@pytest.mark.parametrize("ignore", ["angles", ["flats", "angles"], "all"])
def test_an_ignored_finding_is_a_warning(ignore):
    with pytest.warns(kalpha.KalphaWarning, match="180 degrees"):
        _, report = kalpha.reconstruct(
            attenuation(), angles=2 * THETA, center=CENTER, ignore=ignore, full_output=True
        )
    assert checks_of(report) == ["angles"]


def test_strict_fails_on_a_warning():
    views, flats, darks = counts()
    given = {"flats": 2.0 * flats, "darks": darks, "angles": THETA}
    with pytest.warns(kalpha.KalphaWarning, match="transmission of 0.50"):
        assert checks_of(kalpha.find_center(views, **given)) == ["air-level"]
    with pytest.raises(kalpha.InputError, match="transmission of 0.50"):
        kalpha.reconstruct(views, strict=True, **given)


def test_reverse_and_orient_undo_their_changes():
    expected = kalpha.reconstruct(attenuation(), angles=THETA, center=CENTER)
    turned = attenuation()[:, ::-1].swapaxes(1, 2)
    found = kalpha.reconstruct(
        turned, angles=-THETA, center=CENTER, reverse=True, orient=["transpose", "flip-rows"]
    )
    np.testing.assert_array_equal(found, expected)


def test_info_tells_of_a_finding(scan_file):
    assert "180 degrees" in kalpha.info(scan_file, angles=2 * THETA)
    assert "180 degrees clearly" not in kalpha.info(scan_file, strict=True)
