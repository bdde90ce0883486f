// Adds and removes the rows of a form's lists, such as its checks, and swaps a row's fields when its kind changes.

const MAIN_TEXT = ":scope > .row-fields > :first-child > :is(textarea, [list])";
const CONTROL = "input:not([type=hidden]), textarea, select";

// The fields that each row had as another kind, so that what was typed is still there after going back to a kind.
const earlierFields = new WeakMap();
let added = 0;

function newRow(list, kind, prefix) {
  const template = document.createElement("template");
  template.innerHTML = document.getElementById(`row-${list.dataset.type}-${kind}`).innerHTML.replaceAll("__row__", prefix);
  const row = template.content.firstElementChild;
  row.querySelector("[data-prefix]").name = list.dataset.rows;
  return row;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-adds-row], [data-removes-row]");
  const list = button?.closest("[data-rows]");
  if (!list) return;
  if (button.matches("[data-adds-row]")) {
    // The time keeps the key apart from those of rows that an earlier page added and the server sent back.
    const row = newRow(list, button.dataset.addsRow, `${list.dataset.rows}-${Date.now().toString(36)}${added++}`);
    list.querySelector(".form-rows").append(row);
    row.querySelector(CONTROL).focus();
  } else {
    button.closest(".form-row").remove();
    list.querySelector(":scope > [data-adds-row]").focus();
  }
  list.dispatchEvent(new Event("input", { bubbles: true }));
});

document.addEventListener("change", ({ target: select }) => {
  if (!select.matches("select[data-kind]")) return;
  const row = select.closest(".form-row");
  const earlier = earlierFields.get(row) ?? new Map();
  const [fields, typed] = [row.querySelector(".row-fields"), row.querySelector(MAIN_TEXT)];
  earlierFields.set(row, earlier.set(select.dataset.kind, fields));
  select.dataset.kind = select.value;
  const prefix = row.querySelector("[data-prefix]").value;
  fields.replaceWith(earlier.get(select.value) ?? newRow(row.closest("[data-rows]"), select.value, prefix).querySelector(".row-fields"));
  const main = row.querySelector(MAIN_TEXT);
  // A text carries over to a kind that takes a text, and a tool's name to one that takes a tool.
  if (typed?.value && main && main.list === typed.list) main.value = typed.value;
});
