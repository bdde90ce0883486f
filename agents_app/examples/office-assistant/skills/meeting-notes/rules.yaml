preload: true
strict: true
output:
  template: assets/template.md
