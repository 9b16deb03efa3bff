files: []
reader: null
train: false
