target: mine:Engine
workers: many
ranks: 7
