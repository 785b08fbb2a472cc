"""Takes the manual's picture of a batch's index. Usage: index_picture.py INDEX.html PICTURE.png. It needs Playwright and Chromium."""

import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright


def main() -> None:
    with sync_playwright() as playwright:
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1000, "height": 400})
        page.goto(Path(sys.argv[1]).absolute().as_uri(), wait_until="networkidle")
        page.screenshot(path=sys.argv[2], full_page=True)
    Image.open(sys.argv[2]).convert("RGB").quantize(128).save(sys.argv[2], optimize=True)


if __name__ == "__main__":
    main()
