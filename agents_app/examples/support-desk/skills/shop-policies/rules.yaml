preload: true
search: true
