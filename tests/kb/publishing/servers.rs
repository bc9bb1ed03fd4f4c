//! The user's AWS settings, and servers that differ from Amazon's. A small server on loopback plays each of those.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{BILLING, machine};
use crate::harness::{Project, Run};

const URL: &str = "s3://team/docs";
const PUBLISH: &[&str] = &["publish", URL, "--yes"];
const TIME: &str = "2026-03-01T09:30:00Z";

#[derive(Default)]
struct Store {
    objects: BTreeMap<String, Bytes>,
    /// Of each request.
    headers: Vec<HeaderMap>,
}

struct Server {
    endpoint: String,
    store: Arc<Mutex<Store>>,
}

fn refusal(status: u16, code: &str, message: &str) -> Response {
    let body = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    (StatusCode::from_u16(status).unwrap(), body).into_response()
}

impl Server {
    /// It overwrites an object unless the request has the header `guard`, and has no bulk delete.
    /// `intercept` may answer in its place.
    fn new(
        guard: &'static str,
        intercept: impl Fn(&Method, &str, &HeaderMap) -> Option<Response> + Clone + Send + Sync + 'static,
    ) -> Self {
        let (listener, store) =
            (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Store>>::default());
        let server =
            Self { endpoint: format!("http://{}", listener.local_addr().unwrap()), store: store.clone() };
        let handle = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            store.lock().unwrap().headers.push(headers.clone());
            intercept(&method, uri.path(), &headers).unwrap_or_else(|| {
                store.lock().unwrap().answer(&method, &uri, headers.contains_key(guard), body)
            })
        };
        listener.set_nonblocking(true).unwrap();
        std::thread::spawn(move || {
            tokio::runtime::Runtime::new().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                axum::serve(listener, axum::Router::new().fallback(handle)).await
            })
        });
        server
    }

    fn like_amazon() -> Self {
        Self::new("if-none-match", |_, _, _| None)
    }

    /// With these AWS settings alone. Whatever is meant for another host comes here too, as to a proxy.
    fn run(&self, project: &Project, arguments: &[&str], variables: &[(&str, &str)]) -> Run {
        let mut command = project.command(arguments);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &self.endpoint)));
        command.env("NO_PROXY", "127.0.0.1").env("AWS_EC2_METADATA_DISABLED", "true");
        Run::of(command.envs(variables.iter().copied()).spawn().unwrap())
    }

    fn run_with_keys(&self, project: &Project, arguments: &[&str], variables: &[(&str, &str)]) -> Run {
        let usual = [
            ("AWS_ENDPOINT_URL", &*self.endpoint),
            ("AWS_ACCESS_KEY_ID", "id"),
            ("AWS_SECRET_ACCESS_KEY", "key"),
        ];
        self.run(project, arguments, &[&usual, variables].concat())
    }

    /// Whether every request has had these words in its headers, or none has.
    fn always_got(&self, words: &str) -> Option<bool> {
        let store = self.store.lock().unwrap();
        let count = store.headers.iter().filter(|headers| format!("{headers:?}").contains(words)).count();
        (count == 0 || count == store.headers.len()).then_some(count > 0)
    }

    fn count(&self, ending: &str) -> usize {
        self.store.lock().unwrap().objects.keys().filter(|key| key.ends_with(ending)).count()
    }
}

impl Store {
    fn answer(&mut self, method: &Method, uri: &Uri, is_guarded: bool, body: Bytes) -> Response {
        let key = uri.path().strip_prefix("/team/").unwrap_or_default().to_owned();
        let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let prefix = query.into_owned().find(|(name, _)| name == "prefix").map(|(_, prefix)| prefix);
        let headers = [("etag", "\"1\""), ("last-modified", "Sun, 01 Mar 2026 09:30:00 GMT")];
        match (method.as_str(), prefix, self.objects.get(&key).cloned()) {
            ("GET", Some(prefix), _) => {
                let entry = |(key, bytes): (&String, &Bytes)| {
                    let size = bytes.len();
                    format!(
                        "<Contents><Key>{key}</Key><Size>{size}</Size><LastModified>{TIME}</LastModified></Contents>"
                    )
                };
                let entries: String =
                    self.objects.iter().filter(|(key, _)| key.starts_with(&prefix)).map(entry).collect();
                format!("<ListBucketResult>{entries}</ListBucketResult>").into_response()
            }
            ("GET", None, Some(bytes)) => (headers, bytes).into_response(),
            ("GET", None, None) => refusal(404, "NoSuchKey", "No such key."),
            ("PUT", _, Some(_)) if is_guarded => refusal(409, "FileAlreadyExists", "It exists."),
            ("PUT", ..) => {
                self.objects.insert(key, body);
                headers.into_response()
            }
            ("DELETE", ..) => {
                self.objects.remove(&key);
                StatusCode::NO_CONTENT.into_response()
            }
            _ => refusal(400, "NotImplemented", "Not here."),
        }
    }
}

fn publisher() -> Project {
    let publisher = machine(&[("billing.md", BILLING)]);
    publisher.run(&["index", ".", "--no-embed"]).succeeded();
    publisher
}

#[test]
fn variables_that_are_not_aws_s_configure_nothing() {
    let (server, other) = (Server::like_amazon(), Server::like_amazon());
    let unrelated = [
        ("TOKEN", "unrelated"),
        ("SESSION_TOKEN", "unrelated"),
        ("REGION", "unrelated"),
        ("ENDPOINT", &other.endpoint),
        ("PROXY_URL", &other.endpoint),
        ("AWS_SESSION_TOKEN", ""),
    ];
    server.run_with_keys(&publisher(), PUBLISH, &unrelated).succeeded();
    assert_eq!([server.always_got("unrelated"), server.always_got("security-token")], [Some(false); 2]);
    assert!(server.count(".json") == 1 && other.store.lock().unwrap().headers.is_empty());
}

#[test]
fn the_default_profile_names_the_server_its_region_and_its_keys() {
    for setting in ["endpoint_url = ", "services = own\n[services own]\ns3 =\n  endpoint_url = "] {
        let (server, other, publisher) = (Server::like_amazon(), Server::like_amazon(), publisher());
        publisher.write(
            "../home/.aws/config",
            format!("[default]\nregion = garage\n{setting}{}\n", server.endpoint),
        );
        publisher.write(
            "../home/.aws/credentials",
            "[default]\naws_access_key_id = ada\naws_secret_access_key = key\n",
        );
        other.run(&publisher, PUBLISH, &[("ENDPOINT", &other.endpoint)]).succeeded();
        assert_eq!([server.always_got("Credential=ada/"), server.always_got("/garage/s3/")], [Some(true); 2]);
    }
}

#[test]
fn a_login_is_used_and_a_session_that_has_ended_is_named() {
    let (server, publisher) = (Server::like_amazon(), publisher());
    let run = || server.run(&publisher, PUBLISH, &[("AWS_ENDPOINT_URL", &server.endpoint)]);
    run().failed_with(&["there are no AWS credentials"]);

    // Each cache file is named by a digest: SHA-1 of the session's name, and SHA-256 of the login's.
    publisher.write(
        "../home/.aws/config",
        "[default]\nsso_session = team\nsso_account_id = 1\nsso_role_name = reader\n\
         [sso-session team]\nsso_region = eu-west-1\nsso_start_url = https://sso.invalid/start\n",
    );
    publisher.write(
        "../home/.aws/sso/cache/d25187dc137f35c88bc80ec8c3ffbdb17b5eb873.json",
        json!({"accessToken": "old", "expiresAt": "2020-01-01T00:00:00Z"}).to_string(),
    );
    run().failed_with(&["SSO token has expired", "aws sso login"]);

    publisher.write("../home/.aws/config", "[default]\nlogin_session = arn:aws:iam::123456789012:user/ada\n");
    let keys = json!({
        "accessKeyId": "ada", "secretAccessKey": "key", "sessionToken": "session",
        "accountId": "123456789012", "expiresAt": "2200-01-01T00:00:00Z",
    });
    publisher.write(
        "../home/.aws/login/cache/397b11bbda6668a5a8d17d42c91036373f4a376627089c204bef61ce0ae993c2.json",
        json!({"accessToken": keys, "tokenType": "aws_sigv4", "refreshToken": "r", "clientId": "c", "dpopKey": "k"})
            .to_string(),
    );
    run().succeeded();
    assert_eq!(server.always_got("Credential=ada/"), Some(true));
}

#[test]
fn a_malformed_setting_and_a_servers_refusal_are_each_explained() {
    let message = "Please use virtual hosted style to access.";
    let server =
        Server::new("none", move |_, _, _| Some(refusal(403, "SecondLevelDomainForbidden", message)));
    let publisher = publisher();
    server.run_with_keys(&publisher, PUBLISH, &[]).failed_with(&["SecondLevelDomainForbidden", message]);
    for (setting, words) in [
        (("AWS_ENDPOINT_URL", "127.0.0.1:1"), "not an http:// or https:// address"),
        (("AWS_REGION", "eu west\n"), "not a region's name"),
        (("AWS_SESSION_TOKEN", "two\nlines"), "line break"),
    ] {
        server.run_with_keys(&publisher, PUBLISH, &[setting]).failed_with(&[words]);
    }
}

#[test]
fn a_server_with_its_own_header_against_overwriting_gets_that() {
    let like_oss = Server::new("x-oss-forbid-overwrite", |_, _, headers| {
        headers.contains_key("if-none-match").then(|| refusal(501, "NotImplemented", "No such header."))
    });
    let like_cos = Server::new("x-cos-forbid-overwrite", |_, _, _| None);
    for (server, header) in [(like_oss, "x-oss-forbid-overwrite"), (like_cos, "x-cos-forbid-overwrite")] {
        server.run_with_keys(&publisher(), PUBLISH, &[]).succeeded();
        let store = server.store.lock().unwrap();
        let last_put = store.headers.iter().rfind(|headers| headers.contains_key("content-length"));
        assert!(last_put.unwrap().contains_key(header), "{last_put:?}");
    }
}

#[test]
fn a_server_that_always_overwrites_is_refused_unless_the_user_answers_for_that() {
    let (like_google, publisher) = (Server::new("none", |_, _, _| None), publisher());
    like_google.run_with_keys(&publisher, PUBLISH, &[]).failed_with(&["ignores If-None-Match"]);
    assert_eq!(like_google.count(".zip"), 0);
    for text in ["One.\n", "Two.\n"] {
        publisher.write("billing.md", text);
        like_google.run_with_keys(&publisher, PUBLISH, &[("AWS_CONDITIONAL_PUT", "disabled")]).succeeded();
    }
    assert_eq!([like_google.count(".json"), like_google.count("texts.zip")], [2, 1]);
}

#[test]
fn a_reader_whose_snapshot_is_deleted_as_it_downloads_moves_on_to_the_next() {
    let (publisher, reader) = (publisher(), machine(&[]));
    let next = Arc::new(Mutex::new(None::<(Arc<Mutex<Store>>, BTreeMap<String, Bytes>)>));
    let pending = next.clone();
    let server = Server::new("if-none-match", move |method, path, _| {
        let is_due = method == Method::GET && path.ends_with("texts.zip");
        let (store, objects) = pending.lock().unwrap().take_if(|_| is_due)?;
        store.lock().unwrap().objects = objects;
        None
    });
    let [first, second] = ["One.\n", "Two.\n"].map(|text| {
        publisher.write("billing.md", text);
        server.run_with_keys(&publisher, PUBLISH, &[]).succeeded();
        server.store.lock().unwrap().objects.clone()
    });
    server.store.lock().unwrap().objects = first;
    *next.lock().unwrap() = Some((server.store.clone(), second));
    let run = server.run_with_keys(&reader, &["collection", "add", "docs", URL], &[]).succeeded();
    assert!(run.stdout.contains("snapshot 2"), "{run:?}");
}

#[test]
#[ignore = "waits for over half a minute"]
fn an_upload_that_fails_late_is_tried_again() {
    let has_failed = Arc::new(std::sync::atomic::AtomicBool::new(false));
    let server = Server::new("if-none-match", move |_, path, _| {
        (path.ends_with("texts.zip") && !has_failed.swap(true, std::sync::atomic::Ordering::SeqCst)).then(
            || {
                std::thread::sleep(std::time::Duration::from_secs(32));
                refusal(500, "InternalError", "Try again.")
            },
        )
    });
    server.run_with_keys(&publisher(), PUBLISH, &[]).succeeded();
    assert_eq!(server.count("texts.zip"), 1);
}
