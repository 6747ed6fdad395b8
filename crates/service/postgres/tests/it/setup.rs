use std::process::Command;

use futures::future::try_join_all;
use toolyard_postgres::PostgresStore;
use toolyard_testkit::services::{Postgres, free_port, output_of};
use toolyard_testkit::{LogError, ThreadStore, Threads};

#[tokio::test]
async fn tables_are_made_once_need_no_owner_afterwards_and_newer_ones_are_refused() {
    let server = Postgres::start().unwrap();
    try_join_all((0..8).map(|_| PostgresStore::connect(server.url()))).await.unwrap();
    let grants = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app";
    server.sql(&format!("CREATE ROLE app LOGIN PASSWORD 'app'; {grants}")).unwrap();
    let store =
        PostgresStore::connect(format!("postgres://app:app@127.0.0.1:{}/postgres", server.port())).await;
    store.unwrap().create("t").await.unwrap().append("a\n").await.unwrap();

    server.sql("UPDATE toolyard_version SET version = 2").unwrap();
    let refusal = PostgresStore::connect(server.url()).await.unwrap_err().to_string();
    assert!(refusal.contains("version 2, which is newer than this release reads (1)"), "{refusal}");
}

#[tokio::test]
async fn tables_of_version_1_open() {
    let server = Postgres::start().unwrap();
    server.sql(include_str!("../fixtures/tables-v1.sql")).unwrap();
    let store = PostgresStore::connect(server.url()).await.unwrap();
    assert_eq!(Threads::new(store.clone()).list().await.unwrap()[0].first_prompt, "Pay.");
    assert_eq!(Threads::new(store.clone()).history("kept").await.unwrap().len(), 1);
    store.open("kept").await.unwrap().0.append("\n").await.unwrap();
}

#[tokio::test]
async fn no_error_or_debug_output_quotes_the_url() {
    let server = Postgres::start().unwrap();
    let (port, closed) = (server.port(), free_port().unwrap());
    for (url, cause) in [
        (format!("postgres://toolyard:hunter2@127.0.0.1:{port}/postgres"), "password authentication failed"),
        (format!("postgres://toolyard:hunter2@127.0.0.1:{closed}/postgres"), "refused"),
        (format!("postgres://toolyard:x@127.0.0.1:{port}/postgres?hunter2=1"), "not supported"),
        (format!("postgres://toolyard:x@hunter2@127.0.0.1:{port}/postgres"), "percent-encode"),
        (format!("postgres://toolyard@127.0.0.1:{port}/postgres?sslmode=hunter2"), "sslmode must be"),
        ("mysql://toolyard:hunter2@127.0.0.1/db".into(), "postgres://USER"),
    ] {
        let options = PostgresStore::options(&url);
        let shown = format!("{options:?} ") + &options.connect().await.unwrap_err().to_string();
        assert!(shown.contains(cause) && !shown.contains("hunter2"), "{shown}");
    }
    let store = PostgresStore::connect(server.url()).await.unwrap();
    assert_eq!(format!("{store:?}"), "PostgresStore { .. }");
    assert!(matches!(store.open("a'; --\0").await, Err(LogError::InvalidId(_))));
}

#[tokio::test]
async fn tls_is_as_sslmode_says() {
    let (server, folder) = (Postgres::start().unwrap(), tempfile::tempdir().unwrap());
    let openssl = |arguments: &str| {
        output_of(Command::new("openssl").args(arguments.split(' ')).current_dir(&folder)).unwrap()
    };
    let new = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
    openssl(&format!("{new} -subj /CN=ca -keyout ca.key -out ca.pem"));
    openssl(&format!(
        "{new} -subj /CN=own -keyout own.key -out own.pem -addext subjectAltName=DNS:localhost"
    ));
    let leaf = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    openssl(&format!("{new} -subj /CN=db -keyout db.key -out db.pem -CA ca.pem -CAkey ca.key {leaf}"));
    let connects = async |host: &str, query: &str| {
        let query = query.replace("=@", &format!("={}/", folder.path().display()));
        PostgresStore::connect(format!("{}?{query}", server.url().replace("127.0.0.1", host))).await.is_ok()
    };
    assert!(connects("127.0.0.1", "").await && !connects("127.0.0.1", "sslmode=require").await);
    // Another machine by its name, though the address is this one's.
    assert!(connects("db.test", "hostaddr=127.0.0.1&sslmode=prefer").await);
    let elsewhere = server.url().replace("127.0.0.1", "db.test") + "?hostaddr=127.0.0.1";
    let refusal = PostgresStore::connect(elsewhere).await.err().unwrap().to_string();
    assert!(refusal.contains("`sslmode`"), "{refusal}");

    let only_tls = server.write("hba", "hostssl all all 127.0.0.1/32 scram-sha-256\n").unwrap();
    server.sql(&format!("ALTER SYSTEM SET hba_file = '{}'", only_tls.display())).unwrap();
    server.sql("ALTER SYSTEM SET ssl = on").unwrap();
    let serve = |name: &str| {
        for (from, to) in [("pem", "data/server.crt"), ("key", "data/server.key")] {
            server
                .write(to, &std::fs::read_to_string(folder.path().join(format!("{name}.{from}"))).unwrap())
                .unwrap();
        }
        server.crash().and_then(|()| server.resume()).unwrap();
    };
    serve("db");
    for (host, query, expected) in [
        ("127.0.0.1", "", true),
        ("127.0.0.1", "sslmode=disable", false),
        ("127.0.0.1", "sslmode=require&channel_binding=require", true),
        ("127.0.0.1", "sslmode=require&sslrootcert=@own.pem", false),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=@ca.pem", true),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=@ca.pem", false),
        ("localhost", "sslmode=verify-full&sslrootcert=@ca.pem", true),
        ("localhost", "sslmode=verify-full", false),
        ("db.test", "hostaddr=127.0.0.1", false),
    ] {
        assert_eq!(connects(host, query).await, expected, "{host} {query}");
    }
    serve("own");
    assert!(connects("localhost", "sslmode=verify-full&sslrootcert=@own.pem").await);
}
