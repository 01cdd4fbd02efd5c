// Sending a form: confirmation, double clicks, finding its errors, and keeping its input over a new login.
document.addEventListener("DOMContentLoaded", () => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  // If no page has come by then, the person may have stopped the request, and can send the form again.
  const BUSY_MS = 10_000;
  // The second tap of a double tap must not decide on the next mail, whose buttons are in the same place.
  const SETTLE_MS = 700;
  const UNSENT = "mailward-unsent";

  function pause(buttons, milliseconds) {
    const resume = () => buttons.forEach((button) => (button.ariaDisabled = null));
    buttons.forEach((button) => (button.ariaDisabled = "true"));
    setTimeout(resume, milliseconds);
    // The Back button can bring this page back as it was.
    addEventListener("pagehide", resume, { once: true });
  }
  const buttonsOf = (form) => [...form.elements].filter((element) => element.type === "submit");
  pause(all("[data-settle] form").flatMap(buttonsOf), SETTLE_MS);

  // The page may change between the two clicks of a double click, or while a key is held down.
  function ignoreRepeat(event) {
    const isRepeat = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
    if (isRepeat && event.target.closest("button")?.type === "submit") {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  document.addEventListener("click", ignoreRepeat, true);
  document.addEventListener("keydown", ignoreRepeat, true);

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.getAttribute("method")?.toLowerCase() !== "post") return;
    const isPaused = (event.submitter ?? buttonsOf(form)[0])?.ariaDisabled;
    const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
    if (isPaused || (question && !confirm(question))) {
      event.preventDefault();
      return;
    }
    pause(buttonsOf(form), BUSY_MS);
    rememberInput(form);
  });

  // If the login has expired, the server comes back to this page with #unsent after the new login.
  // Secrets are left out, because a browser may write its session storage to disk.
  const isSecret = (input) =>
    input.type === "password" || input.autocomplete === "new-password" || input.name.startsWith("_kept_");
  const isTick = (input) => input.type === "checkbox" || input.type === "radio";
  const keyOf = (input) => (isTick(input) ? `${input.name}=${input.value}` : input.name);
  const formKey = (form) => form.getAttribute("id") ?? form.getAttribute("action");
  const user = document.querySelector("[data-user]")?.dataset.user;
  const inputsOf = (form) =>
    all("input[name], textarea[name], select[name]", form).filter(
      (input) => !isSecret(input) && input.type !== "file" && input.name !== "csrfmiddlewaretoken",
    );

  function rememberInput(form) {
    if (!user) return;
    const values = inputsOf(form).map((input) => [keyOf(input), isTick(input) ? input.checked : input.value]);
    const hadSecret = all("input", form).some((input) => isSecret(input) && input.value);
    sessionStorage[UNSENT] = JSON.stringify({ user, path: location.pathname, form: formKey(form), values, hadSecret });
  }

  function restoreInput() {
    const unsent = JSON.parse(sessionStorage[UNSENT] ?? "null");
    sessionStorage.removeItem(UNSENT);
    if (location.hash !== "#unsent" || unsent?.user !== user || unsent.path !== location.pathname) return;
    const form = all("form").find((one) => formKey(one) === unsent.form);
    if (!form || inputsOf(form).every((input) => input.type === "hidden")) return;
    // The hidden fields too: they name the version that the person edited.
    const values = new Map(unsent.values);
    for (const input of inputsOf(form).filter((one) => values.has(keyOf(one)))) {
      input[isTick(input) ? "checked" : "value"] = values.get(keyOf(input));
    }
    document.dispatchEvent(new Event("change"));
    const secrets = unsent.hadSecret ? " Enter the password or key again." : "";
    const textContent = `What you typed is back below, and is not saved yet.${secrets}`;
    form.before(Object.assign(document.createElement("p"), { textContent, className: "mw-note mw-warn mw-above", role: "alert" }));
  }
  if (user) restoreInput();

  const errors = all("[aria-invalid=true], .errorlist");
  for (const section of all("details")) {
    if (errors.some((error) => section.contains(error))) section.open = true;
  }
  // After Django's own script, which puts the focus on the first field of a new record.
  addEventListener("load", () => requestAnimationFrame(() => document.querySelector(":is(input, select, textarea)[aria-invalid=true]")?.focus()));
});
