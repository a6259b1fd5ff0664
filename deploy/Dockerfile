# From the root of the repository: docker build -f deploy/Dockerfile -t IMAGE .
FROM rust:1.95-bookworm AS build
COPY Cargo.toml Cargo.lock build.rs /rollsim/
COPY scenarios /rollsim/scenarios
COPY benches /rollsim/benches
COPY src /rollsim/src
RUN cargo install --locked --path /rollsim --root /usr/local

FROM debian:bookworm-slim
COPY --from=build /usr/local/bin/rollsim /usr/local/bin/
USER 65534
ENTRYPOINT ["rollsim"]
