the first host founds the cluster:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    cluster: {founder: h2}
  expected:
    changes: {founder: 'http://b:2380'}
    actions: [write /etc/etcd/membership.env for a new cluster]

a founder keeps its record:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    record: {peer_url: 'http://b:2380', initial_cluster: 'h2=http://b:2380'}
    cluster: {founder: h2}
  expected: {}

another host announces its join before there is a cluster:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    cluster: {founder: h1}
  expected:
    changes: {learner: 'http://b:2380', record: /etc/etcd/membership.env}
    actions:
      - service.dead name=etcd.service
      - add etcd learner http://b:2380
      - write /etc/etcd/membership.env for a cluster that runs

a new host is added as a learner:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    cluster:
      id: 9
      members:
        - {id: 1, name: h1, peer_urls: ['http://a:2380']}
  expected:
    changes: {learner: 'http://b:2380', record: /etc/etcd/membership.env}
    actions:
      - service.dead name=etcd.service
      - add etcd learner http://b:2380
      - write /etc/etcd/membership.env for a cluster that runs

a learner that was added gets only its record:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    cluster:
      id: 9
      members:
        - {id: 1, name: h1, peer_urls: ['http://a:2380']}
        - {id: 2, is_learner: true, peer_urls: ['http://b:2380']}
  expected:
    changes: {record: /etc/etcd/membership.env}
    actions:
      - service.dead name=etcd.service
      - write /etc/etcd/membership.env for a cluster that runs

a learner that has its record is left alone:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    record: {cluster: 9, peer_url: 'http://b:2380', initial_cluster: 'h2=http://b:2380,1=http://a:2380'}
    cluster:
      id: 9
      members:
        - {id: 1, name: h1, peer_urls: ['http://a:2380']}
        - {id: 2, is_learner: true, peer_urls: ['http://b:2380']}
  expected: {}

a voter is left alone:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    data: {cluster: 9, member: 2}
    cluster:
      id: 9
      members:
        - {id: 1, name: h1, peer_urls: ['http://a:2380']}
        - {id: 2, name: h2, peer_urls: ['http://b:2380']}
  expected: {}

a host with data is left alone while the cluster is silent:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    data: {cluster: 9, member: 2}
    cluster: {id: 9}
  expected: {}

a member that lost its data is replaced:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    cluster:
      id: 9
      members:
        - {id: 1, name: h1, peer_urls: ['http://a:2380']}
        - {id: 2, name: h2, peer_urls: ['http://b:2380']}
  expected:
    changes: {removed: '2, whose data is gone', learner: 'http://b:2380', record: /etc/etcd/membership.env}
    actions:
      - service.dead name=etcd.service
      - remove etcd member 2
      - add etcd learner http://b:2380
      - write /etc/etcd/membership.env for a cluster that runs
    destructive: true

the data of a removed member is set aside:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    data: {cluster: 9, member: 2}
    cluster:
      id: 9
      members:
        - {id: 1, name: h1, peer_urls: ['http://a:2380']}
  expected:
    changes: {set aside: /data/removed-2, learner: 'http://b:2380', record: /etc/etcd/membership.env}
    actions:
      - service.dead name=etcd.service
      - file.rename name=/data/removed-2 source=/data/member
      - add etcd learner http://b:2380
      - write /etc/etcd/membership.env for a cluster that runs

another member's data is refused:
  arguments: {name: it}
  observed:
    id: h2
    peer_url: http://b:2380
    data_dir: /data
    data: {cluster: 9, member: 1}
    cluster:
      id: 9
      members:
        - {id: 1, name: h1, peer_urls: ['http://a:2380']}
  expected:
    fails: '/data is a foreign data folder: it is that of http://a:2380'
