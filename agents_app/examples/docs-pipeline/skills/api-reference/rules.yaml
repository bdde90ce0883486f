output:
  template: assets/page.md
