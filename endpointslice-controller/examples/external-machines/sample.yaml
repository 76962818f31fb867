# A Service without a selector: the operator gives it its endpoints.
apiVersion: v1
kind: Service
metadata:
  name: database
spec:
  ports:
    - name: sql
      port: 5432
---
apiVersion: example.com/v1
kind: MachinePool
metadata:
  name: database
spec:
  service: database
  ports:
    - name: sql
      port: 5432
  machines:
    - address: 192.0.2.10
      zone: east
    - address: 192.0.2.11
      draining: true
