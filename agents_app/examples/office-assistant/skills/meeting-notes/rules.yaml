output:
  template: assets/template.md
