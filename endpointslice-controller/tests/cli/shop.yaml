apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  resourceVersion: "1"
spec:
  selector: {app: web, tier: front}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels: {topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: 4}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  labels: {topology.kubernetes.io/zone: b}
status:
  allocatable: {cpu: 4}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: healthy
  namespace: shop
  labels: {app: web, tier: front}
spec:
  nodeName: node-a
  containers:
    - name: web
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {cpu: 1}}
status:
  phase: Running
  podIP: 10.1.0.1
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: failing
  namespace: shop
  labels: {app: web, tier: front}
spec:
  nodeName: node-a
  containers:
    - name: web
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {cpu: 1}}
status:
  phase: Running
  podIP: 10.1.0.2
  conditions: [{type: Ready, status: "False"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: finished
  namespace: shop
  labels: {app: web, tier: front}
spec:
  nodeName: node-a
  containers:
    - name: web
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {cpu: 1}}
status:
  phase: Failed
  podIP: 10.1.0.3
  conditions: [{type: Ready, status: "False"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: pending
  namespace: shop
  labels: {app: web, tier: front}
spec:
  nodeName: node-a
  containers:
    - name: web
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {cpu: 1}}
status:
  phase: Pending
  conditions: [{type: Ready, status: "False"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: stranded
  namespace: shop
  labels: {app: web, tier: front}
spec:
  nodeName: node-gone
  containers:
    - name: web
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {cpu: 1}}
status:
  phase: Running
  podIP: 10.1.0.5
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: link-local
  namespace: shop
  labels: {app: web, tier: front}
spec:
  nodeName: node-a
  containers:
    - name: web
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {cpu: 1}}
status:
  phase: Running
  podIP: 169.254.1.1
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: misnamed-port
  namespace: shop
  labels: {app: web, tier: front}
spec:
  nodeName: node-a
  containers:
    - name: web
      ports: [{name: web, containerPort: 8080}]
      resources: {limits: {cpu: 1}}
status:
  phase: Running
  podIP: 10.1.0.7
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: typo
  namespace: shop
  labels: {app: web, tier: frnot}
spec:
  nodeName: node-a
  containers:
    - name: web
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {cpu: 1}}
status:
  phase: Running
  podIP: 10.1.0.8
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: web-abcde
  namespace: shop
  labels:
    kubernetes.io/service-name: web
    endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io
addressType: IPv4
ports: [{name: http, port: 8080}]
endpoints:
  - addresses: [10.1.0.1]
    conditions: {ready: true, serving: true, terminating: false}
    nodeName: node-a
    zone: a
    targetRef: {kind: Pod, namespace: shop, name: healthy}
  - addresses: [10.1.0.2]
    conditions: {ready: true, serving: true, terminating: false}
    nodeName: node-a
    zone: a
    targetRef: {kind: Pod, namespace: shop, name: failing}
  - addresses: [10.1.0.3]
    conditions: {ready: true, serving: true, terminating: false}
    nodeName: node-a
    zone: a
    targetRef: {kind: Pod, namespace: shop, name: finished}
