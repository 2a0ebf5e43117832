// Gives the manual the playground's theme, before the first paint. The pages work without it, in the system's theme.

/** As in ui/src/playground/mod.rs. */
const THEME_KEY = "tintype-theme-v1";
const root = document.documentElement;
const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
const otherTheme = () => ((root.style.colorScheme || systemTheme()) === "dark" ? "light" : "dark");

/** @param {(storage: Storage) => void} action It is skipped where storage is blocked. */
function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    // The choice then lasts for this page.
  }
}

withStorage((storage) => (root.style.colorScheme = storage.getItem(THEME_KEY) ?? ""));

document.addEventListener("DOMContentLoaded", () => {
  const button = /** @type {HTMLButtonElement} */ (document.querySelector("button.theme"));
  const label = () => (button.ariaLabel = button.title = otherTheme() === "dark" ? "Dark theme" : "Light theme");
  button.hidden = false;
  label();
  button.addEventListener("click", () => {
    // Choosing the system's own theme goes back to following the system.
    const chosen = otherTheme() === systemTheme() ? "" : otherTheme();
    root.style.colorScheme = chosen;
    withStorage((storage) => (chosen ? storage.setItem(THEME_KEY, chosen) : storage.removeItem(THEME_KEY)));
    label();
  });

  // Unlike `scrollIntoView`, this leaves the page and the start of the tab order where they are.
  const list = /** @type {HTMLElement} */ (document.querySelector("nav.pages"));
  const current = /** @type {HTMLElement | null} */ (list.querySelector("[aria-current]"));
  if (current && current.offsetTop > list.clientHeight - 100) list.scrollTop = current.offsetTop - list.clientHeight / 2;
});
