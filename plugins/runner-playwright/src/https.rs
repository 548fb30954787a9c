//! Host names that Chromium will not open over plain HTTP.

/// Top-level domains on Chromium's HSTS preload list. A bare service name counts as one.
const HTTPS_ONLY: &str = "amazon android app audible azure bank bing boo channel chrome dad day \
    dev eat esq fire fly foo gle gmail google hangout hotmail imdb ing insurance kindle meet meme \
    microsoft mov new nexus office page phd play prime prof rsvp search silk skype windows xbox \
    youtube zappos zip";

/// Says so if Chromium would switch `url` to https, which fails with a puzzling TLS error.
pub fn warning(url: &str) -> Option<String> {
    let url = url.to_ascii_lowercase();
    let authority = url.strip_prefix("http://")?.split(['/', '?', '#']).next()?;
    let host = authority.rsplit('@').next()?.split(':').next()?.trim_end_matches('.');
    let domain = host.rsplit('.').next()?;
    HTTPS_ONLY.split(' ').any(|listed| listed == domain).then(|| {
        format!(
            "cannot open http://{host}, as Chromium forces https for the name `{domain}`: \
             give the service another name or a network alias, such as `web`, and use that in \
             `outcomes.baseUrl`"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_http_to_a_listed_domain_is_warned_of() {
        for url in ["http://app:3000", "HTTP://App/", "http://shop.dev./x", "http://me:pw@app"] {
            assert!(warning(url).unwrap().contains("forces https"), "{url}");
        }
        for url in ["https://app", "http://web/app", "http://app.test", "http://my-app", "http://"]
        {
            assert_eq!(warning(url), None, "{url}");
        }
    }
}
