"""The viewer's page in Chromium. `KALPHA_SCREENSHOTS` names a folder for a picture of each test's end."""

import io
import os
import re
import shutil
import unittest
from pathlib import Path

import numpy as np
from common import InFolder, distance, succeed, volume_of
from detectors import SwmrWriter, recorded
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from viewer_client import Viewer, write_scan

expect.set_options(timeout=30_000)


class Page(InFolder):
    @classmethod
    def setUpClass(cls):
        playwright = cls.enterClassContext(sync_playwright())
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        cls.browser = playwright.chromium.launch(
            executable_path=program, args=["--enable-unsafe-swiftshader"]
        )

    def open(self, line):
        viewer = Viewer(line)
        self.addCleanup(viewer.close)
        self.page = self.browser.new_page(viewport={"width": 1280, "height": 680})
        self.addCleanup(self.page.close)
        self.problems = []
        self.page.on("pageerror", self.problems.append)
        self.page.on(
            "console", lambda message: message.type == "error" and self.problems.append(message.text)
        )
        self.page.on(
            "request", lambda request: request.url.startswith(viewer.url) or self.problems.append(request.url)
        )
        self.page.goto(viewer.url)
        self.settle()
        return self.page

    def tearDown(self):
        if folder := os.environ.get("KALPHA_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{self._testMethodName}.png"))
        self.assertEqual(self.problems, [])
        self.assertTrue(self.page.evaluate("document.documentElement.scrollHeight <= innerHeight"))

    def settle(self):
        """Waits until the page lacks nothing, and has drawn it."""
        expect(self.page.locator("body")).to_have_attribute("aria-busy", "false")
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def pane(self, axis="z"):
        return self.page.get_by_label(f"The plane of constant {axis}")

    def pixels(self, canvas=None):
        self.settle()
        return hash((canvas or self.pane()).evaluate("(canvas) => canvas.toDataURL()"))

    def set(self, key, word):
        self.page.locator("details", has=self.page.locator(f"#option-{key}")).evaluate(
            "(section) => section.open = true"
        )
        self.page.fill(f"#option-{key}", word)
        self.page.keyboard.press("Enter")
        self.settle()

    def drag(self, target, start, end):
        """The ends are shares of the target's width and height."""
        box = target.bounding_box()
        places = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)]
        self.page.mouse.move(*places[0])
        self.page.mouse.down()
        self.page.mouse.move(*places[1], steps=4)
        self.page.mouse.up()
        self.settle()

    def assert_readout(self, volume, origin=(0, 0, 0)):
        *place, value = map(float, re.findall(r"-?[\d.]+(?:e-\d+)?", self.page.inner_text("#readout")))
        expected = volume[tuple(np.subtract(place, origin).astype(int))]
        self.assertAlmostEqual(value, expected, delta=1e-3 * abs(expected) + 1e-7)
        return place

    def test_the_planes_show_the_values_of_recon_and_share_one_crosshair(self):
        write_scan()
        page = self.open("a.h5 --pixel-size 2um")
        volume, summary = volume_of("a.h5 --pixel-size 2um")
        expect(page.locator("#option-center")).to_have_attribute("placeholder", f"{summary['center']} (auto)")
        self.drag(self.pane("y"), (0.5, 0.5), (0.6, 0.3))
        z, _, x = self.assert_readout(volume)
        self.assertEqual(
            page.locator("#planes figcaption").all_inner_texts(), [f"z = {z:.0f}", "y = 32", f"x = {x:.0f}"]
        )
        self.pane().hover(position={"x": 200, "y": 300})
        self.assert_readout(volume)

        self.assertEqual(self.pane().get_attribute("data-scale-bar"), "20 µm")
        for _ in range(12):
            page.mouse.wheel(0, -100)
        expect(self.pane()).to_have_attribute("data-scale-bar", "2 µm")
        page.click("#tool-profile")
        self.drag(self.pane("x"), (0.3, 0.5), (0.7, 0.5))
        expect(page.locator("#profile")).to_have_attribute(
            "title", re.compile(r"voxels, \d+ µm, with values from")
        )
        before = self.pixels()
        self.drag(page.locator("#histogram"), (0.98, 0.5), (0.6, 0.5))
        self.assertNotEqual(self.pixels(), before)
        self.assertLess(float(page.input_value("#white")), 0.8 * volume[int(z)].max())

    def test_a_slider_a_pin_and_a_crop_end_in_the_volume_that_is_seen(self):
        write_scan()
        page = self.open("a.h5 -o v.npy")
        sharp = self.pixels()
        page.click("#pin")
        self.drag(page.locator("#slider-center"), (0.5, 0.5), (0.4, 0.5))
        center = float(page.input_value("#option-center"))
        self.assertLess(center, 32)
        blurred = self.pixels()
        self.assertNotEqual(blurred, sharp)
        for expected in [sharp, blurred]:
            page.click("#flick")
            self.assertEqual(self.pixels(), expected)

        page.select_option("#option-rings", "vo")
        page.click("#tool-crop")
        self.drag(self.pane("y"), (0.3, 0.2), (0.7, 0.8))
        command = page.inner_text("#command")
        top, left = (
            int(re.search(pattern, command)[1]) for pattern in (r"--rows=(\d+)", r"--box=0:64,(\d+)")
        )
        page.click("#run")
        expect(page.locator("#job-state")).to_contain_text("Wrote v.npy")
        written = np.load("v.npy")
        self.assertLess(
            distance(written, volume_of(command.split(" ", 2)[2].removesuffix(" -o v.npy"))[0]), 1e-6
        )
        self.pane("x").hover()
        self.assert_readout(written, (top, 0, left))

        page.click("#run")
        expect(page.locator("#job-state")).to_contain_text("Tick Replace")
        page.click("#save")
        expect(page.locator("#job-state")).to_contain_text("Saved v.toml")
        self.assertIn('rings = "vo"', Path("v.toml").read_text())
        page.reload()
        expect(page.locator("#command")).to_have_text(command)
        self.settle()

    def test_a_scan_that_would_be_stopped_is_mended_by_a_button_and_a_bad_value_keeps_the_picture(self):
        write_scan()
        page = self.open("a.h5 --angles 0:180 --center 33.5")
        expect(page.locator(".finding.stops")).to_contain_text("fit an even turn of 360 degrees")
        page.get_by_role("button", name="Apply: --angles 0:360").click()
        expect(page.locator("#findings")).to_have_text("The checks have found nothing.")
        good = self.pixels()
        self.set("center", "<b>900</b>")
        expect(page.get_by_role("alert")).to_contain_text("--center <b>900</b>")
        self.assertEqual(self.pixels(), good)
        page.get_by_label("Leave out center", exact=True).click()
        expect(page.get_by_role("alert")).to_be_hidden()

        page.click("#tab-frames")
        for kind, caption in [
            ("flats", "Flat 0, as stored"),
            ("darks", "Dark 0, as stored"),
            ("sinograms", "Row 20, as stored"),
        ]:
            page.click(f"#kind-{kind}")
            expect(page.locator("#frame-pane figcaption")).to_have_text(caption)
        page.check("#frame-corrected")
        expect(page.locator("#frame-pane figcaption")).to_have_text("Row 20, attenuation")
        self.settle()

    def test_a_crop_the_crosshair_and_the_readout_follow_other_changes(self):
        write_scan()
        np.save("mask.npy", np.ones((64, 64)))
        page = self.open("a.h5 --center 33.5 --mask mask.npy -o v.npy")
        whole = self.pixels()
        self.set("mask", "")
        np.save("mask.npy", np.tri(64))
        self.set("mask", "mask.npy")
        self.assertNotEqual(self.pixels(), whole)
        self.set("mask", "")

        self.pane().click(position={"x": 400, "y": 250})
        x = int(page.input_value("#place-x"))
        page.keyboard.press("p")
        self.set("size", "48")
        self.assertEqual(int(page.input_value("#place-x")), x - 8)
        self.set("size", "")
        self.set("post", "v * 4")
        white = page.input_value("#white")
        self.pane().press("f")
        self.settle()
        self.assert_readout(volume_of("a.h5 --center 33.5")[0])
        self.assertEqual(page.input_value("#white"), white)

        self.set("box", "20:50,10:40")
        self.set("bin", "2")
        expect(page.locator("#option-box")).to_have_value("10:25,5:20")
        command = page.inner_text("#command")
        page.click("#run")
        page.click("#open-result")
        expect(page.locator("h1")).to_have_text("v.npy")
        page.click("#back")
        expect(page.locator("#command")).to_have_text(command)
        self.set("views", "5:5")
        page.get_by_role("alert").get_by_role("button", name="--views").first.click()
        expect(page.locator("#option-views")).to_be_focused()

    def test_the_keyboard_does_what_the_pointer_does(self):
        write_scan()
        page = self.open("a.h5 --center 33.5")
        self.pane().focus()
        for key in ["Shift+ArrowLeft", "ArrowUp", "PageDown"]:
            page.keyboard.press(key)
        self.settle()
        page.keyboard.press("ArrowUp")
        self.assertEqual(self.assert_readout(volume_of("a.h5 --center 33.5")[0]), [21, 30, 22])
        for key in ["b", "Enter", "Shift+ArrowRight", "Shift+ArrowDown", "Enter"]:
            page.keyboard.press(key)
        page.focus("#option-center")
        page.keyboard.press("ArrowUp")
        expect(page.locator("#command")).to_contain_text("--center=33.6 --box=30:41,22:33")
        self.settle()

    def test_a_volume_is_chosen_from_the_folder_and_rendered_and_names_stay_text(self):
        name = "<img src=x onerror=alert(1)>.h5"
        write_scan()
        succeed("recon a.h5 -o v.h5")
        os.rename("v.h5", name)
        page = self.open("")
        expect(page.locator("#entries button")).to_have_text([name, "a.h5"])
        page.locator("#entries button").first.click()
        expect(page.locator("h1")).to_have_text(name)
        expect(page.locator("#controls")).to_be_hidden()
        page.keyboard.press("3")
        expect(page.locator("#rendering-note")).to_have_text("64 x 64 x 40 voxels")
        self.settle()
        rendering = page.locator("#rendering-canvas")
        greys = np.array(Image.open(io.BytesIO(rendering.screenshot())).convert("L"))
        self.assertTrue(0.01 < (greys > 60).mean() < 0.6)
        before = self.pixels(rendering)
        rendering.press("ArrowLeft")
        self.assertNotEqual(self.pixels(rendering), before)

        page.click("#choose")
        page.click("#demo")
        expect(page.locator("#status")).to_contain_text("96 slices of 384 x 384")
        self.settle()

    def test_a_growing_scan_is_shown_until_it_is_whole(self):
        writer = SwmrWriter(recorded((90, 40, 64)))
        page = self.open("live.h5 --follow --angles 0:360:4 --center 33.5")
        expect(page.locator("#arrival")).to_have_text("Waiting for the first views")
        writer.write_until(21)
        expect(page.locator("#arrival")).to_have_text("Live: 20 of 90 views")
        expect(page.locator(".pane.is-outdated")).to_have_count(0)
        early = [self.pixels(self.pane(axis)) for axis in "zyx"]
        writer.write_until(61)
        expect(page.locator("#arrival")).to_have_text("Live: 60 of 90 views")
        expect(page.locator(".pane.is-outdated")).to_have_count(0)
        for axis, before in zip("zyx", early, strict=True):
            self.assertNotEqual(self.pixels(self.pane(axis)), before)
        writer.write_until(90)
        writer.close(adds_angles=False)
        expect(page.locator("#arrival")).to_have_text("The scan is whole")
        self.settle()
        expect(page.locator("#error")).to_be_hidden()

    def test_the_time_slider_goes_through_a_series(self):
        write_scan()
        page = self.open("a.h5 --window 180 --stride 90 --center 33.5")
        expect(page.locator("#time-label")).to_have_text("Time 0 of 3")
        first = self.pixels()
        white = page.input_value("#white")
        page.keyboard.press(".")
        expect(page.locator("#time-label")).to_have_text("Time 1 of 3")
        second = self.pixels()
        page.locator("#time-slider").fill("2")
        self.assertEqual(len({first, second, self.pixels()}), 3)
        self.assertEqual(page.input_value("#white"), white)


unittest.main()
