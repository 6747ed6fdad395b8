use toolyard_http::Redirects::{Anywhere, Never, SameOrigin};
use toolyard_http::secret_headers;

use crate::*;

#[tokio::test]
async fn each_rule_follows_only_its_redirects_and_no_header_leaves_the_origin() {
    let other = saying("elsewhere");
    let away = other.url();
    let server = Server::start(move |request| match request.path() {
        "/307" => Response::new(307).header("location", "/end"),
        "/302" => Response::new(302).header("location", "/end"),
        "/away" => Response::new(307).header("location", &away),
        "/loop" => Response::new(307).header("location", "/loop"),
        _ => Response::new(200),
    })
    .unwrap();
    let (origin, key, pin) = (url(&server.url()), [("x-key".into(), "secret".into())], [server.address()]);
    let builder = |redirects| Client::builder(&origin).redirects(redirects);
    for (builder, expected) in [
        (builder(Never), [307, 302, 307, 307]),
        (builder(SameOrigin), [200, 302, 307, 307]),
        (builder(Anywhere), [200, 200, 200, 307]),
        (builder(Anywhere).headers(secret_headers(&key).unwrap()), [200, 302, 307, 307]),
        (builder(Anywhere).pinned(&pin), [307, 302, 307, 307]),
    ] {
        let (client, mut statuses) = (builder.build().unwrap(), Vec::new());
        for path in ["307", "302", "away", "loop"] {
            statuses
                .push(client.send(client.get(origin.join(path).unwrap())).await.unwrap().status().as_u16());
        }
        assert_eq!(statuses, expected);
    }
    let [request] = &other.requests()[..] else { unreachable!("only a public download leaves the origin") };
    assert_eq!((request.header("x-key"), request.header("referer")), (None, None));
}
