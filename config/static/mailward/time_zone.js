// Tells the server the browser's time zone. The login page does that first, so a reload is rare.
(() => {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `mailward_time_zone=${encodeURIComponent(zone)}`;
  const isStored = () => document.cookie.split("; ").includes(cookie);
  if (!zone || isStored()) return;
  document.cookie = `${cookie}; path=/admin/; max-age=31536000; samesite=lax`;
  const shown = new URL(document.currentScript.src).searchParams.get("shown");
  if (shown && shown !== zone && isStored()) location.reload();
})();
