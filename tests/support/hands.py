"""Two ways to work a page, with the same methods: by mouse, and by keyboard alone."""

from playwright.sync_api import expect

MAX_PRESSES = 200
# The key that leads towards an element, or null once the focus is on it or in its group of radio buttons.
KEY_TOWARDS = """(target) => {
  const focused = document.activeElement;
  if (focused === target || (target.type === "radio" && focused.name === target.name)) return null;
  return focused.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING ? "Tab" : "Shift+Tab";
}"""


class Mouse:
    def __init__(self, page):
        self.page = page

    def press(self, control):
        control.click()

    def write(self, box, text):
        box.click()
        box.fill(text)

    def tick(self, box):
        box.check()

    def select(self, menu, label):
        menu.select_option(label=label)

    def lift(self, node):
        node.hover()
        self.page.mouse.down()
        box = node.bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2 + 10, box["y"] + box["height"] / 2)

    def drag(self, node, place):
        self.lift(node)
        place.hover()
        expect(place).to_contain_class("aimed")
        self.page.mouse.up()


class Keyboard:
    def __init__(self, page):
        self.keys = page.keyboard

    def press(self, control):
        self._tab_to(control)
        self.keys.press("Enter")

    def write(self, box, text):
        self._tab_to(box)
        self.keys.press("Control+a")
        self.keys.type(text)

    def tick(self, box):
        self._tab_to(box)
        key = "ArrowDown" if box.get_attribute("type") == "radio" else "Space"
        self._repeat(lambda: None if box.is_checked() else key)

    def select(self, menu, label):
        self._tab_to(menu)
        self.keys.type(label)

    def _tab_to(self, control):
        control.wait_for()  # A closed dialog still holds its earlier controls.
        element = control.element_handle()
        self._repeat(lambda: element.evaluate(KEY_TOWARDS))

    def _repeat(self, next_key):
        for _ in range(MAX_PRESSES):
            if not (key := next_key()):
                return
            self.keys.press(key)
        raise AssertionError("The keyboard cannot reach this control.")
