# Gives each replica a name in DNS, such as markval-0.replicas.
apiVersion: v1
kind: Service
metadata:
  name: replicas
spec:
  clusterIP: None
  # A name that always resolves is never cached as missing while its replica restarts.
  publishNotReadyAddresses: true
  selector:
    app: markval
  ports:
    - name: grpc
      port: 50051
    - name: http
      port: 8080
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: markval
spec:
  serviceName: replicas
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: markval
  template:
    metadata:
      labels:
        app: markval
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: markval
          image: markval
          imagePullPolicy: IfNotPresent
          env:
            - name: REPLICA
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          args:
            - serve
            - --listen=0.0.0.0:50051
            - --http=0.0.0.0:8080
            - --data=/var/lib/markval/data
            - --tls-cert=/etc/markval/tls/$(REPLICA).pem
            - --tls-key=/etc/markval/tls/$(REPLICA).key
            - --tokens=/etc/markval/tls/tokens.txt
          ports:
            - name: grpc
              containerPort: 50051
            - name: http
              containerPort: 8080
          # Kubernetes's own gRPC probe cannot do TLS. A server loads all its data before it
          # listens, and is given half an hour for that.
          startupProbe:
            exec: &health
              command:
                - markval
                - health
                - --server=localhost:50051
                - --tls-ca=/etc/markval/tls/authority.pem
            timeoutSeconds: 5
            periodSeconds: 5
            failureThreshold: 360
          readinessProbe:
            exec: *health
            timeoutSeconds: 5
          livenessProbe:
            exec: *health
            timeoutSeconds: 10
            periodSeconds: 20
            failureThreshold: 6
          # The server takes its workers and its limit `memory` from these.
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
            limits:
              cpu: "2"
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/markval
            - name: tls
              mountPath: /etc/markval/tls
              readOnly: true
            - name: temporary
              mountPath: /tmp
      volumes:
        - name: tls
          secret:
            secretName: replicas
            defaultMode: 288 # 0440
        - name: temporary
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
---
# A call that went round the proxy could write to a replica that is not its workspace's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: replicas
spec:
  podSelector:
    matchLabels:
      app: markval
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app: markval-proxy
      ports:
        - port: grpc
    - ports:
        - port: http
