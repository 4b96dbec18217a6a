target: quoting:QuotingEngine
word: none
fails: false
