"""`kalpha.view`, by the requests that its page makes."""

import json
import struct
import urllib.error
import urllib.request

import kalpha
import numpy as np
import pytest
from conftest import CENTER, THETA, attenuation, counts, distance, volume


def ask(viewer, **request):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        viewer.url + "api", json.dumps(request).encode()
    ) as response:
        body = response.read()
    [length] = struct.unpack_from("<I", body)
    return json.loads(body[4 : 4 + length]), np.frombuffer(body, "<f4", offset=4 + length)


def first_slice(viewer):
    subject = ask(viewer, request="start")[0]["subject"]
    header, values = ask(
        viewer, request="look", subject=subject, target={"kind": "plane", "axis": 0, "place": [0, 0, 0]}
    )
    assert "error" not in header, header
    return values.reshape(header["image"]["shape"])


def test_keywords_mean_in_the_viewer_what_they_do_in_reconstruct():
    views, flats, darks = counts()
    scan = kalpha.open_scan(
        views, flats=flats, darks=darks, angles=THETA, skip_views=[3, 4], views=slice(1, None)
    )
    keywords = {
        "center": CENTER,
        "rows": slice(1, None),
        "box": np.s_[3:-2, :40],
        "zingers": True,
        "hardening": (1, 0.1),
        "pixel_size": 2e-6,
        "units": "per-mm",
        "post": "v * k",
        "define": {"k": 2},
        "filter": "hann",
    }
    with kalpha.view(scan, browser=False, device="cpu", memory="1GiB", **keywords) as viewer:
        assert distance(first_slice(viewer), kalpha.reconstruct(scan, **keywords)[0]) < 1e-5
    with kalpha.view(attenuation()[:, 0], angles=THETA, browser=False) as viewer:
        assert distance(first_slice(viewer), kalpha.reconstruct(attenuation()[:, 0], angles=THETA)) < 1e-5


def test_an_array_is_a_volume_and_a_closed_viewer_is_gone():
    with kalpha.view(volume(), browser=False) as viewer:
        np.testing.assert_array_equal(first_slice(viewer), volume()[0].astype("f4"))
        assert f'<iframe src="{viewer.url}"' in viewer._repr_html_()
    with pytest.raises(urllib.error.URLError):
        first_slice(viewer)


def test_bad_arguments_are_raised_at_once(scan_file):
    with pytest.raises(kalpha.InputError, match="no such file"):
        kalpha.view("absent.h5", browser=False)
    with pytest.raises(kalpha.ArgumentError, match="rings"):
        kalpha.view(scan_file, rings="all", browser=False)
