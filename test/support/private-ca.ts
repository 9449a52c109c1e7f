import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A new CA, and one certificate from it for loopback and the given names. */
export function privateCa(names: string[] = []) {
  const dir = mkdtempSync(join(tmpdir(), "signalbox-ca-"));
  const issue = (name: string, more = "") =>
    execFileSync(
      "openssl",
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem${more}`.split(
        " ",
      ),
      { cwd: dir, stdio: "pipe" },
    );
  const subjects = ["IP:127.0.0.1", ...["localhost", ...names].map((name) => `DNS:${name}`)];
  issue("ca");
  issue(
    "server",
    ` -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=${subjects.join()}`,
  );
  const [file, certFile, keyFile] = ["ca.pem", "server.pem", "server.key"].map((name) => join(dir, name));
  return {
    file,
    certFile,
    keyFile,
    server: { cert: readFileSync(certFile), key: readFileSync(keyFile) },
    remove: () => rmSync(dir, { recursive: true }),
  };
}
