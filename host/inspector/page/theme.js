// Light or dark: as the system has it, until the reader chooses.

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

export function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : systemIsDark.matches;
  dataset.theme = isDark ? 'light' : 'dark';
  try {
    localStorage.setItem('theme', dataset.theme);
  } catch {
    // A saved page may be opened where there is no storage. The choice then lasts until a reload.
  }
}

export function restoreTheme() {
  try {
    const theme = localStorage.getItem('theme');
    if (theme) document.documentElement.dataset.theme = theme;
  } catch {
    // As above.
  }
}
