//! Real PostgreSQL and Temporal servers on loopback, each in a temporary folder, for Toolyard's own tests.

use std::fs::{self, File};
use std::io::{self, Error};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
/// Where Debian keeps each version's programs, off the `PATH`.
const DEBIAN: &str = "/usr/lib/postgresql";

/// A port that was free a moment ago.
pub fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// Runs a program to its end, and gives what it printed.
pub fn output_of(command: &mut Command) -> io::Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| Error::other(format!("cannot run `{name}`: {error}")))?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() {
        Ok(stdout)
    } else {
        Err(Error::other(format!("`{name}` failed: {stderr}{stdout}")))
    }
}

/// A process, which is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    /// Sends it a signal, such as `TERM`.
    pub fn signal(&self, name: &str) -> io::Result<()> {
        output_of(Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.0.id().to_string()]))
            .map(drop)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A PostgreSQL server, which stops when this is dropped. Its user is `toolyard`.
pub struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
    is_root: bool,
}

impl Postgres {
    /// Its user's password, which has characters that a URL must encode.
    pub const PASSWORD: &str = "long/enough@to-be?masked";

    /// Needs `pg_ctl` on the `PATH`, or Debian's package.
    pub fn start() -> io::Result<Self> {
        let on_path = std::env::var_os("PATH").unwrap_or_default();
        let of_debian =
            fs::read_dir(DEBIAN).into_iter().flatten().flatten().map(|version| version.path().join("bin"));
        let programs = std::env::split_paths(&on_path)
            .chain(of_debian)
            .find_map(|folder| Some(folder.join("pg_ctl").canonicalize().ok()?.parent()?.to_owned()));
        let programs =
            programs.ok_or_else(|| Error::other("install PostgreSQL, and put `pg_ctl` on the PATH"))?;
        let folder = tempfile::tempdir()?;
        let server =
            Self { programs, is_root: folder.path().metadata()?.uid() == 0, folder, port: free_port()? };
        server.give(server.folder.path())?;
        let password = server.write("password", Self::PASSWORD)?;
        let options =
            ["--no-sync", "--no-locale", "-E", "UTF8", "-U", "toolyard", "-A", "scram-sha-256", "--pwfile"];
        output_of(server.program("initdb").args(options).arg(password))?;
        server.resume().map(|()| server)
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its URL, with no parameter.
    pub fn url(&self) -> String {
        format!("postgres://toolyard:long%2Fenough%40to-be%3Fmasked@127.0.0.1:{}/postgres", self.port)
    }

    /// Ends it as a crash would.
    pub fn crash(&self) -> io::Result<()> {
        output_of(self.program("pg_ctl").args(["-m", "immediate", "-w", "stop"])).map(drop)
    }

    /// Starts it again.
    pub fn resume(&self) -> io::Result<()> {
        let options = format!("-h 127.0.0.1 -p {} -k ''", self.port);
        let started = output_of(self.program("pg_ctl").args(["-w", "-l", "log", "-o", &options, "start"]));
        let log = || fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        started.map(drop).map_err(|error| Error::other(format!("{error}{}", log())))
    }

    /// Runs SQL, and gives the rows as text.
    pub fn sql(&self, sql: &str) -> io::Result<String> {
        output_of(self.program("psql").args(["-X", "-qAt", "-v", "ON_ERROR_STOP=1", "-c", sql, &self.url()]))
    }

    /// Writes a file that only the server can read, and gives its path.
    pub fn write(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let file = self.folder.path().join(name);
        fs::write(&file, text)?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600))?;
        self.give(&file).map(|()| file)
    }

    fn give(&self, path: &Path) -> io::Result<()> {
        if self.is_root { chown(path, Some(NOBODY), Some(NOBODY)) } else { Ok(()) }
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command.current_dir(self.folder.path()).env("PGDATA", self.folder.path().join("data"));
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY).env("HOME", self.folder.path());
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.crash();
    }
}

/// A Temporal development server, which stops when this is dropped.
pub struct TemporalServer {
    process: Running,
    address: String,
    folder: TempDir,
}

impl TemporalServer {
    /// Needs `temporal` on the `PATH`. Each of `settings` is a dynamic one of the server's, as `KEY=VALUE`.
    pub fn start(settings: &[&str]) -> io::Result<Self> {
        // It picks several ports of its own, and ends if one is taken before it listens.
        Self::try_start(settings)
            .or_else(|_| Self::try_start(settings))
            .or_else(|_| Self::try_start(settings))
    }

    fn try_start(settings: &[&str]) -> io::Result<Self> {
        let (folder, port) = (tempfile::tempdir()?, free_port()?.to_string());
        let log = folder.path().join("log");
        let mut command = Command::new("temporal");
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &port]);
        command.args(settings.iter().flat_map(|setting| ["--dynamic-config-value", setting]));
        let child =
            command.env("HOME", folder.path()).stdout(Stdio::null()).stderr(File::create(&log)?).spawn();
        let child =
            child.map_err(|error| Error::other(format!("install Temporal's command `temporal`: {error}")))?;
        let mut server = Self { process: Running(child), address: format!("127.0.0.1:{port}"), folder };
        for _ in 0..120 {
            std::thread::sleep(Duration::from_millis(500));
            if server.command(&["workflow", "count"]).is_ok() {
                return Ok(server);
            } else if server.process.0.try_wait()?.is_some() {
                break;
            }
        }
        Err(Error::other(format!("Temporal did not start: {}", fs::read_to_string(log)?)))
    }

    /// Its host and port.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Blocks for this long, while it answers nobody.
    pub fn freeze_for(&self, time: Duration) -> io::Result<()> {
        self.process.signal("STOP")?;
        std::thread::sleep(time);
        self.process.signal("CONT")
    }

    /// Runs Temporal's own command against it, and gives what that printed.
    pub fn command(&self, arguments: &[&str]) -> io::Result<String> {
        let mut command = Command::new("temporal");
        output_of(
            command.args(arguments).env("TEMPORAL_ADDRESS", &self.address).env("HOME", self.folder.path()),
        )
    }
}
