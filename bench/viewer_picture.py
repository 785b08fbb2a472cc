"""Takes the manual's picture of the viewer. Usage: viewer_picture.py KALPHA SCAN PICTURE.png. It needs Playwright and Chromium."""

import shutil
import subprocess
import sys

from PIL import Image
from playwright.sync_api import sync_playwright


def main() -> None:
    command = [
        sys.argv[1],
        "view",
        sys.argv[2],
        "--reverse",
        "--units=per-mm",
        "--no-open",
        "--quiet",
        "--until-input-ends",
    ]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as viewer,
        sync_playwright() as playwright,
    ):
        assert viewer.stdout is not None
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=program).new_page(
            viewport={"width": 1280, "height": 720}
        )
        page.goto(viewer.stdout.readline())
        page.select_option("#option-filter", "shepp-logan")
        page.wait_for_selector("body[aria-busy=false]", timeout=120_000)
        page.click("#tool-profile")
        page.mouse.move(110, 290)
        page.mouse.down()
        page.mouse.move(480, 290)
        page.mouse.up()
        page.mouse.move(350, 290)
        page.wait_for_timeout(500)
        page.screenshot(path=sys.argv[3])
    Image.open(sys.argv[3]).convert("RGB").quantize(192).save(sys.argv[3], optimize=True)


if __name__ == "__main__":
    main()
