enough voters serve:
  arguments: {name: it, voters: 2}
  observed: [h2, h1]
  expected: {}

a voter is lacking:
  arguments: {name: it, voters: 3}
  observed: [h1, h2]
  expected: {waits: there are 2 of 3 voters}
