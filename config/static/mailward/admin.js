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
      const row = element.closest(".form-row") ?? element;
      // An error that is hidden could be neither read nor corrected.
      row.classList.toggle("mw-hidden", !needed && !row.querySelector("[aria-invalid=true], .errorlist"));
    }
    for (const group of all("fieldset.module")) {
      const rows = all(".form-row", group);
      group.classList.toggle("mw-hidden", rows.length > 0 && rows.every((row) => row.matches(".mw-hidden")));
    }
  }
  document.addEventListener("change", showWhatIsNeeded);
  showWhatIsNeeded();

  // Setting a value from a script fires no event, but the connection test needs to hear of it.
  const announce = (input) => input.form.dispatchEvent(new Event("input"));
  function fill(values) {
    for (const [name, value] of Object.entries(values)) {
      field(name).value = value ?? "";
      announce(field(name));
    }
  }

  for (const select of all("[data-presets]")) {
    const presets = JSON.parse(select.dataset.presets);
    const useSmtp = Object.assign(document.createElement("button"), { type: "button", className: "mw-link mw-generate" });
    useSmtp.addEventListener("click", () => fill(presets[select.value].sending));
    select.addEventListener("change", () => {
      const preset = presets[select.value];
      if (!preset) return useSmtp.remove();
      fill(preset.values);
      useSmtp.textContent = `Use ${preset.sending.smtp_host}`;
      field("smtp_host").after(useSmtp);
    });
    // To trust the preset's host for another host's mail would let anyone forge a verified sender.
    field("host").addEventListener("input", () => {
      const trusted = field("trusted_authserv_id");
      if (trusted.value === presets[select.value]?.values.trusted_authserv_id) trusted.value = "";
    });
  }

  // On "Connect a mailbox", the address chooses the host, and the host chooses how to log in.
  for (const select of all("[data-hosts]")) {
    const hosts = JSON.parse(select.dataset.hosts);
    let chosenByPerson = select.value !== "";
    function chooseLogin() {
      const logins = hosts[select.value]?.logins;
      if (logins && !logins.includes(field("oauth_provider").value)) field("oauth_provider").value = logins[0];
      if (!select.value) field("oauth_provider").value = "";
      for (const option of field("oauth_provider").options) option.disabled = logins && !logins.includes(option.value);
      showWhatIsNeeded();
    }
    select.addEventListener("change", () => {
      chosenByPerson = select.value !== "";
      chooseLogin();
    });
    field("address").addEventListener("input", () => {
      if (chosenByPerson) return;
      const domain = field("address").value.toLowerCase().match(/@([^@\s>]+)[\s>]*$/)?.[1] ?? "";
      const matches = (known) => (known.startsWith(".") ? domain.endsWith(known) : domain === known);
      select.value = Object.keys(hosts).find((name) => hosts[name].domains.some(matches)) ?? "";
      chooseLogin();
    });
    chooseLogin();
  }

  // In the background, so that the password stays in its field and is never sent back.
  for (const button of all("[name=_test_connection]")) {
    const result = document.getElementById("connection-result");
    const show = (text, style) => Object.assign(result, { textContent: text, className: style });
    // A result is true only of the values that were tested, also if they change while the test runs.
    let edits = 0;
    let tested = false;
    button.form.addEventListener("input", () => {
      edits += 1;
      for (const outdated of all("[data-test-result]")) outdated.remove();
      if (tested) show("The form has changed since the last test.", "mw-quiet");
    });
    button.addEventListener("click", async (event) => {
      event.preventDefault();
      // Not `disabled`, which would take the keyboard's focus off the button.
      if (button.ariaDisabled) return;
      button.ariaDisabled = "true";
      tested = true;
      const editsBefore = edits;
      for (const outdated of all("[data-test-result]")) outdated.remove();
      show("Connecting…", "mw-quiet");
      const answer = await testConnection(button);
      if (edits === editsBefore) show(answer.text, answer.ok ? "mw-note mw-good" : "mw-note mw-bad");
      button.ariaDisabled = null;
    });
  }

  async function testConnection(button) {
    const body = new FormData(button.form, button);
    try {
      const response = await fetch(location.pathname, { method: "POST", body, headers: { Accept: "application/json" } });
      return await response.json();
    } catch {
      return { ok: false, text: "Mailward did not answer. Check that you are still signed in." };
    }
  }

  for (const input of all("[data-generate]")) {
    const button = Object.assign(document.createElement("button"), {
      type: "button", textContent: "Generate one", className: "mw-link mw-generate",
    });
    button.addEventListener("click", () => {
      input.value = input.dataset.generate + btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))));
      input.type = "text";
      input.select();
      announce(input);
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
});
