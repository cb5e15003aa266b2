a follower is removed:
  arguments: {name: h3}
  observed:
    members: &three
      - {id: 1, name: h1, peer_urls: ['http://a:2380']}
      - {id: 2, name: h2, peer_urls: ['http://b:2380']}
      - {id: 3, name: h3, peer_urls: ['http://c:2380']}
    serving: [1, 2]
    leader: 2
  expected:
    changes: {removed: h3 (3)}
    actions: ['if needed, move leadership from 3 to 1', remove etcd member 3]
    destructive: true

a leader first hands over:
  arguments: {name: 'http://a:2380'}
  observed: {members: *three, serving: [1, 2, 3], leader: 1}
  expected:
    changes: {removed: 'h1 (1), after moving leadership to h2'}
    actions: [move leadership from 1 to 2, remove etcd member 1]
    destructive: true

it is no member:
  arguments: {name: h4}
  observed: {members: *three}
  expected: {}

the voters that stay would have no quorum:
  arguments: {name: h3}
  observed: {members: *three, serving: [2, 3], leader: 2, troubles: [h1 is down]}
  expected:
    fails: 'removing h3 would break quorum: 1 of the other 2 voters serve; h1 is down'

a learner is no heir to the last voter:
  arguments: {name: h1}
  observed: {members: [{id: 1, name: h1}, {id: 2, name: h2, is_learner: true}], serving: [1], leader: 1}
  expected:
    fails: 'removing h1 would break quorum: it is the last voter'

there is no leader yet:
  arguments: {name: h3}
  observed: {members: *three, serving: [1, 2, 3]}
  expected: {waits: the leader cannot be reached}

a name fits two members:
  arguments: {name: '2'}
  observed: {members: [{id: 1, name: '2'}, {id: 2, name: h2}]}
  expected: {fails: several members are named 2; give an ID}
