{%- from 'etcd/restore.jinja' import restored with context %}
{#- Each of these caches objects that the restored cluster may not have. Pods keep running. #}
{{ restored('kubernetes-restored',
    ['kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy', 'kube-apiserver']) }}
