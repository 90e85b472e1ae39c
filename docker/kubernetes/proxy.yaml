# What clients connect to.
apiVersion: v1
kind: Service
metadata:
  name: markval
spec:
  selector:
    app: markval-proxy
  ports:
    - name: grpc
      port: 50051
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: proxy
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app: markval-proxy
  template:
    metadata:
      labels:
        app: markval-proxy
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
        # nginx takes these from the system for its connections to replicas.
        sysctls:
          - {name: net.ipv4.tcp_keepalive_time, value: "30"}
          - {name: net.ipv4.tcp_keepalive_intvl, value: "10"}
          - {name: net.ipv4.tcp_keepalive_probes, value: "3"}
      containers:
        - name: nginx
          image: markval-proxy
          imagePullPolicy: IfNotPresent
          args: [-e, stderr, -p, /tmp, -c, /etc/markval/proxy/nginx.conf]
          ports:
            - name: grpc
              containerPort: 50051
          readinessProbe:
            tcpSocket:
              port: grpc
            periodSeconds: 2
          livenessProbe:
            tcpSocket:
              port: grpc
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
            limits:
              cpu: "2"
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/markval/proxy
              readOnly: true
            - name: tls
              mountPath: /etc/markval/tls
              readOnly: true
            - name: temporary
              mountPath: /tmp
      volumes:
        - name: temporary
          emptyDir: {}
        - name: config
          configMap:
            name: proxy
        - name: tls
          secret:
            secretName: proxy
            defaultMode: 288 # 0440
