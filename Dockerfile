FROM node:20-bookworm-slim AS build
WORKDIR /opt/signalbox
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:20-bookworm-slim
# tini reaps the processes that scripts leave behind, bash runs `script` tasks, and python3 `python` tasks.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends bash ca-certificates python3 tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/signalbox /opt/signalbox
RUN chmod +x /opt/signalbox/dist/src/main.js \
  && ln -s /opt/signalbox/dist/src/main.js /usr/local/bin/signalbox \
  && install --directory --owner node --group node /project
USER node
WORKDIR /project
ENV NODE_ENV=production SIGNALBOX_DIR=/project HOST=0.0.0.0 PORT=3000
EXPOSE 3000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/readyz`).then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["tini", "--", "signalbox"]
CMD ["start"]
