// Adds what Unfold's markup lacks for keyboards and screen readers. Copying its templates to change a few
// attributes would cut them off from its updates. tests/config/admin/accessibility/ checks the result.
document.addEventListener("DOMContentLoaded", () => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const one = (selector) => document.querySelector(selector);
  const clickHandler = (element) => element.getAttribute("x-on:click") ?? "";
  const clickable = all("[x-on\\:click]");

  // An icon is a ligature, so a screen reader would read out its name, such as "smart_toy".
  for (const icon of all(".material-symbols-outlined")) {
    if (!clickHandler(icon)) icon.ariaHidden = "true";
  }

  // Unfold's controls that only a mouse can press, by what their click handler does, and the names that they lack.
  const controls = [
    [/^sidebarDesktopOpen =/, "Show or hide the menu"],
    [/^sidebarMobileOpen =/, "Show or hide the menu"],
    [/^openTheme =/, "Colour theme"],
    [/^(openUserLinks =|switchTheme|adminTheme =|filterOpen = true)/, null],
  ];
  for (const element of clickable) {
    const control = controls.find(([handler]) => handler.test(clickHandler(element)));
    if (!control || element.matches("button")) continue;
    Object.assign(element, { role: "button", tabIndex: 0, ariaLabel: control[1] });
    element.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      element.click();
    });
  }

  // A panel that opens takes the focus. It closes on Escape, or when the focus moves on to what it covers.
  function managePanel(panel, openers, close) {
    const isOpen = () => panel.checkVisibility();
    for (const opener of openers.filter((element) => !panel.contains(element))) {
      let opened = false;
      opener.addEventListener("click", async () => {
        // Alpine shows the panel within the next few frames.
        for (let frame = 0; frame < 10 && !isOpen(); frame += 1) await new Promise(requestAnimationFrame);
        opened = isOpen();
        all("a[href], button, [role=button]", panel).find((element) => element.checkVisibility())?.focus();
      });
      panel.addEventListener("keydown", (event) => {
        if (event.key !== "Escape" || !opened) return;
        event.stopPropagation();
        opened = false;
        close();
        opener.focus();
      });
      document.addEventListener("focusin", (event) => {
        if (!opened || !isOpen() || panel.contains(event.target) || event.target === opener) return;
        opened = false;
        close();
      });
    }
  }
  const doing = (handler) => clickable.filter((element) => clickHandler(element).startsWith(handler));
  if (one("#changelist-filter")) {
    managePanel(one("#changelist-filter"), doing("filterOpen = true"), () => one("#changelist-filter-close").click());
  }
  if (one("#nav-sidebar")) {
    const [menuButton, userButton] = [doing("sidebarMobileOpen =").at(-1), doing("openUserLinks =")[0]];
    managePanel(one("#nav-sidebar"), [menuButton], () => menuButton.click());
    managePanel(userButton.previousElementSibling, [userButton], () => document.body.click());
  }

  if (one("#main")) {
    one("#main").role = "main";
    one("#content").tabIndex = -1;
    const skip = Object.assign(document.createElement("a"), {
      href: "#content", textContent: "Skip to the content", className: "mw-skip mw-button mw-button-primary",
    });
    document.body.prepend(skip);
  }

  const names = { "#searchbar-submit": "Search", "#searchbar": "Search", "#nav-sidebar-inner": "Pages" };
  for (const [selector, name] of Object.entries(names)) one(selector)?.setAttribute("aria-label", name);
  for (const link of all("#nav-sidebar a.active")) link.ariaCurrent = "page";
  for (const link of all("#nav-sidebar a[href], #result_list thead a[href]")) {
    const hasText = link.textContent.trim() !== all(".material-symbols-outlined", link).map((icon) => icon.textContent.trim()).join("");
    if (!hasText) link.ariaLabel = link.title || "Overview";
  }
  for (const input of all("#result_list .data-row input:not([type=hidden])")) {
    const row = input.closest("tr").querySelector("th, td");
    input.ariaLabel = `${input.closest("td").dataset.label}: ${row.textContent.trim()}`;
  }

  // Django points a field at its help text and its errors by id, but Unfold gives the help text none.
  for (const row of all(".form-row")) {
    const help = row.querySelector(".leading-relaxed.text-xs");
    const id = row.querySelector("[aria-describedby*=_helptext]")?.getAttribute("aria-describedby").match(/\S+_helptext/)[0];
    if (help && id) help.id = id;
    const boxes = all("input[type=checkbox]", row);
    if (boxes.length && boxes[0].closest("label")) {
      Object.assign(row, { role: "group", ariaLabel: row.querySelector("label").textContent.trim() });
    }
  }

  // A box that scrolls needs the focus for the arrow keys to work.
  for (const box of all(".mw-text")) {
    if (box.scrollHeight > box.clientHeight || !box.matches(".mw-whole")) box.tabIndex = 0;
  }
});
