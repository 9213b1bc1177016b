"""Drive the pages as a user does, in Chromium through Playwright and in Firefox through Selenium."""

import threading
from contextlib import contextmanager

import numpy as np

from ldctkit.web.server import PageServer, listen
from tests.support.exports import program
from tests.support.processes import PATIENCE_S, wait_until

SIZE = {"width": 1200, "height": 800}


@contextmanager
def serving(page, routes, port=0):
    with listen(port) as listener:
        server = PageServer(page, routes, listener)
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server
        finally:
            server.stop()
            thread.join()


@contextmanager
def watched_page(browser, size=SIZE):
    """A Playwright page. Fails the test if a script fails, or if the page asks for anything from elsewhere."""
    from playwright.sync_api import expect

    page, faults, own = browser.new_page(viewport=size), [], ("http://127.0.0.1:", "file:", "data:", "blob:")
    page.set_default_timeout(1000 * PATIENCE_S / 3)
    expect.set_options(timeout=1000 * PATIENCE_S / 3)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    try:
        yield page
    finally:
        page.close()
    assert not faults


class Chromium:
    def __init__(self, page):
        self.page, self.open, self.reload, self.move = page, page.goto, page.reload, page.mouse.move

    def run(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def button(self, is_down, which="left"):
        (self.page.mouse.down if is_down else self.page.mouse.up)(button=which)

    def wheel(self, amount):
        self.page.mouse.wheel(0, amount)

    def key(self, name):
        self.page.keyboard.press(name)


class Firefox:
    def __init__(self):
        from selenium import webdriver

        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox")
        options.add_argument("-headless")
        self.driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
        self.driver.set_window_size(**SIZE)
        self.open, self.reload, self.close = self.driver.get, self.driver.refresh, self.driver.quit

    def run(self, function, argument=None):
        return self.driver.execute_script(f"return ({function})(arguments[0])", argument)

    def move(self, x, y):
        self._at = round(x), round(y)
        with self._actions() as actions:
            actions.pointer_action.move_to_location(*self._at)

    def button(self, is_down, which="left"):
        with self._actions() as actions:
            press = actions.pointer_action.pointer_down if is_down else actions.pointer_action.pointer_up
            press({"left": 0, "right": 2}[which])

    def wheel(self, amount):
        with self._actions() as actions:
            actions.wheel_action.scroll(*self._at, delta_y=amount)

    def key(self, name):
        from selenium.webdriver import Keys

        key = name if len(name) == 1 else getattr(Keys, name.upper().replace("ARROW", "ARROW_"))
        with self._actions() as actions:
            actions.key_action.key_down(key).key_up(key)

    @contextmanager
    def _actions(self):
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        yield (actions := ActionBuilder(self.driver, duration=0))
        actions.perform()


class ViewerDriver:
    """The first viewer of a page. Points are (x, y) in an image that is fitted, unmirrored and alone or on the left."""

    def __init__(self, browser, shape, spacing_mm):
        self.browser, self.shape, self.spacing_mm = browser, shape, spacing_mm

    def settle(self):
        wait_until(lambda: self.browser.run("() => document.querySelector('canvas.image')?.ariaBusy") == "false")
        self.browser.run("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def text(self, part):
        self.settle()
        return self.browser.run("(part) => document.querySelector(`[data-part=${part}]`).value", part)

    def press(self, name):
        find = """(name) => {
            const buttons = [...document.querySelectorAll("button")].filter((b) => b.offsetParent);
            const button = buttons.find((b) => (b.ariaLabel ?? b.textContent) === name);
            button.scrollIntoView({ block: "nearest" });
            const { x, y, width, height } = button.getBoundingClientRect();
            return [x + width / 2, y + height / 2];
        }"""
        self.settle()
        self.browser.move(*self.browser.run(find, name))
        self.browser.button(True)
        self.browser.button(False)
        self.settle()

    def on_screen(self, x, y, pane=0):
        self.settle()
        box = self.browser.run("() => document.querySelector('canvas.image').getBoundingClientRect().toJSON()")
        is_pair = self.browser.run("() => document.querySelector('[value=pair]').ariaPressed") == "true"
        extent = np.array([box["width"] / (2 if is_pair else 1), box["height"]])
        size_mm = np.multiply(self.shape, self.spacing_mm)[::-1]
        offset_mm = np.multiply((x, y), self.spacing_mm[::-1]) - size_mm / 2
        centre = np.add((box["x"] + pane * extent[0], box["y"]), extent / 2)
        return (centre + offset_mm * min(extent / size_mm)).tolist()

    def readout(self, x, y):
        self.browser.move(*self.on_screen(x + 0.5, y + 0.5))
        return self.text("readout")

    def colour(self, x, y, pane=0):
        sample = """([x, y]) => {
            const canvas = document.querySelector("canvas.image"), { left, top } = canvas.getBoundingClientRect();
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, Math.ceil(left - x), Math.ceil(top - y));
            return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        }"""
        return self.browser.run(sample, self.on_screen(x + 0.5, y + 0.5, pane))

    def drag(self, start, *points, button="left", release=True):
        first, *rest = [self.on_screen(*point) for point in (start, *points)]
        self.browser.move(*first)
        self.browser.button(True, button)
        for point in rest:
            self.browser.move(*point)
        if release:
            self.browser.button(False, button)
