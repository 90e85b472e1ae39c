apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The replicas' addresses in nginx.conf have this namespace in them.
namespace: markval
resources:
  - replicas.yaml
  - proxy.yaml
# The map's name has a hash of these files, so a change to either replaces the proxy's pods.
configMapGenerator:
  - name: proxy
    files:
      - nginx.conf
      - placement.map
