// The part of axe.py that runs in the page.
//
// Measuring contrast takes most of axe's time, and pages repeat the same few styles of text. So a style that
// has passed on one page is not measured again on the next. All other rules run on the whole of every page.
window.findFaults = async (measuredBefore) => {
  const known = new Set(measuredBefore.split("\n"));
  const [faults, measured] = [[], []];
  const root = document.documentElement;

  async function run(context, theme, options) {
    // A mail's own HTML is in a sandboxed frame, where no script runs.
    const common = { iframes: false, preload: false, selectors: false, resultTypes: ["violations"] };
    const results = await axe.run(context, { ...common, ...options });
    for (const { id, impact, nodes } of results.violations) {
      if (impact !== "serious" && impact !== "critical") continue;
      const details = nodes.slice(0, 3).map((node) => `${node.html.slice(0, 200)} ${node.any[0]?.message}`);
      faults.push(`${id} (${theme}): ${details.join(" | ")}`);
    }
    return results;
  }

  // What decides an element's contrast: its own colour and font, and all that its ancestors paint behind it.
  function styleOf(element) {
    const { color, fontFamily, fontSize, fontWeight, textShadow } = getComputedStyle(element);
    const parts = [element.tagName, element.matches(":disabled"), color, fontFamily, fontSize, fontWeight, textShadow];
    for (let layer = element; layer; layer = layer.parentElement) {
      const { backgroundColor, backgroundImage, opacity } = getComputedStyle(layer);
      const paint = `${backgroundColor} ${backgroundImage} ${opacity}`;
      if (paint !== "rgba(0, 0, 0, 0) none 1") parts.push(paint);
    }
    return parts.join();
  }

  const showsText = (element) =>
    (element.matches("input, select, textarea") ||
      [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) &&
    element.checkVisibility();

  async function checkContrast(theme) {
    const fresh = [];
    for (const element of [...document.querySelectorAll("body, body *")].filter(showsText)) {
      const style = styleOf(element);
      // For what axe cannot measure, such as an icon or a checkbox. Only its exact copies are left out.
      const copy = JSON.stringify([style, element.type, element.className, element.textContent.trim()]);
      if (!known.has(style) && !known.has(copy)) fresh.push({ element, style, copy });
    }
    if (!fresh.length) return;
    const options = { runOnly: ["color-contrast"], resultTypes: undefined, elementRef: true };
    const results = await run({ include: fresh.map(({ element }) => element) }, theme, options);
    const nodesIn = (...lists) => lists.flat().flatMap(({ nodes }) => nodes);
    const passed = new Set(nodesIn(results.passes).map((node) => node.element));
    // Text that is covered here may be measurable on another page, but axe never sees through a pseudo-element.
    const open = nodesIn(results.incomplete, results.violations).filter(
      (node) => node.any[0]?.data?.messageKey !== "pseudoContent",
    );
    for (const { element, style, copy } of fresh) {
      if (!open.some((node) => node.element === element)) measured.push(passed.has(element) ? style : copy);
    }
  }

  const wasDark = root.classList.contains("dark");
  for (const theme of ["light", "dark"]) {
    root.classList.toggle("dark", theme === "dark");
    document.getAnimations().forEach((animation) => animation.finish());
    // Only colours differ in the dark theme. The rule "region" is slow, and never serious.
    const rules = { "color-contrast": { enabled: false }, region: { enabled: false } };
    await run(document, theme, theme === "dark" ? { runOnly: ["link-in-text-block"] } : { rules });
    await checkContrast(theme);
  }
  root.classList.toggle("dark", wasDark);
  return { faults, measured: [...new Set(measured)] };
};
