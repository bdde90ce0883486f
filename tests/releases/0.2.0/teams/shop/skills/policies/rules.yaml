preload: true
search: true
phases: [{name: answer}]
