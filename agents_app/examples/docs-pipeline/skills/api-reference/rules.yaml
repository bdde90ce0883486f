preload: true
strict: true
output:
  template: assets/page.md
