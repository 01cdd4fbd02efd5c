// Conveniences only: every page of the admin also works without them.
document.addEventListener("DOMContentLoaded", () => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const field = (name) => document.getElementById(`id_${name}`);

  // data-when="kind=imap&oauth_provider=google|microsoft" shows a field only while both hold.
  function showWhatIsNeeded() {
    for (const element of all("[data-when]")) {
      const needed = element.dataset.when.split("&").every((condition) => {
        const [name, values] = condition.split("=");
        return !field(name) || values.split("|").includes(field(name).value);
      });
      (element.closest(".form-row") ?? element).classList.toggle("mw-hidden", !needed);
    }
    for (const group of all("fieldset.module")) {
      const rows = all(".form-row", group);
      group.classList.toggle("mw-hidden", rows.length > 0 && rows.every((row) => row.matches(".mw-hidden")));
    }
  }
  document.addEventListener("change", showWhatIsNeeded);
  showWhatIsNeeded();

  for (const select of all("[data-presets]")) {
    select.addEventListener("change", () => {
      const preset = JSON.parse(select.dataset.presets)[select.value];
      const values = preset ? { port: 993, security: "tls", oauth_provider: "", ...preset } : {};
      for (const [name, value] of Object.entries(values)) field(name).value = value;
    });
  }

  // In the background, so that the password stays in its field and is never sent back.
  for (const button of all("[name=_test_connection]")) {
    button.addEventListener("click", async (event) => {
      event.preventDefault();
      const result = document.getElementById("connection-result");
      const show = (text, style) => Object.assign(result, { textContent: text, className: style });
      const body = new FormData(button.form, button);
      show("Connecting…", "mw-quiet");
      button.disabled = true;
      try {
        const response = await fetch(location.pathname, { method: "POST", body, headers: { Accept: "application/json" } });
        const answer = await response.json();
        show(answer.text, answer.ok ? "mw-note mw-good" : "mw-note mw-bad");
      } catch {
        show("Mailward did not answer. Check that you are still signed in.", "mw-note mw-bad");
      }
      button.disabled = false;
    });
  }

  for (const input of all("[data-generate]")) {
    const button = Object.assign(document.createElement("button"), {
      type: "button", textContent: "Generate one", className: "mw-link mw-generate",
    });
    button.addEventListener("click", () => {
      input.value = input.dataset.generate + btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))));
      input.type = "text";
      input.select();
    });
    input.after(button);
  }

  for (const button of all("[data-copy]")) {
    button.addEventListener("click", async () => {
      const code = button.previousElementSibling;
      getSelection().selectAllChildren(code);
      // Browsers offer the clipboard only over HTTPS and on localhost.
      const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
      button.textContent = copied ? "Copied" : "Press Ctrl-C";
    });
  }

  for (const form of all("form[data-confirm]")) {
    form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
  }
});
