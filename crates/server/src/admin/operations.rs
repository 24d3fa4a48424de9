//! One request: who may make it, and what it does.

use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_control::{
    AccessKey, Author, Control, Door, EntityWrite, ErrorKind, Kind, Listing, Resource,
    check_manage_right, destination_name, entity_path,
};
use axum::body::{Body, to_bytes};
use axum::extract::{Query, Request};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Deserialize;
use tokio::time::timeout;

use super::atom::{self, Heading};
use super::error::{Error, Result};
use super::route::Route;
use super::xml::Element;
use super::{denial, description};

/// A description with the longest filter and action, and every authorization rule, is a tenth of it.
const MAX_BODY_BYTES: usize = 256 << 10;
const BODY_WITHIN: Duration = Duration::from_secs(30);
/// The length of a page where the client names none, as on Azure.
const PAGE: u32 = 100;
const LONGEST_PAGE: u32 = 1000;
/// Each property that names a destination, and the header that may hold a token for it.
const DESTINATIONS: [(&str, &str); 2] = [
    ("forwardTo", "servicebussupplementaryauthorization"),
    ("forwardDeadLetteredMessagesTo", "servicebusdlqsupplementaryauthorization"),
];

#[derive(Deserialize)]
struct Paging {
    #[serde(rename = "$skip", default)]
    skip: u32,
    #[serde(rename = "$top")]
    top: Option<u32>,
}

struct Call<'a> {
    control: Control,
    namespace: &'a ResourceId,
    keys: Vec<AccessKey>,
    head: Parts,
    is_tls: bool,
}

pub(super) async fn answer(
    control: &Control,
    namespace: &ResourceId,
    is_tls: bool,
    request: Request,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let route = Route::parse(namespace, head.uri.path());
    let keys = control.access_keys(namespace).await?;
    let mut call = Call { control: control.clone(), namespace, keys, head, is_tls };
    let Some(key) = call.manager(header::AUTHORIZATION.as_str(), &route.scope())? else {
        return call.deny(&route).await;
    };
    call.control = control.by(Author::new(format!("the key {key}"), Door::Api));

    match (&call.head.method, route) {
        (&Method::GET, Route::Namespace) => call.get_namespace().await,
        (&Method::GET, Route::List(kind, holder)) => call.list(kind, &holder).await,
        (&Method::GET, Route::Entity(ids)) => call.get(&ids).await,
        (&Method::PUT, Route::Entity(ids)) => call.put(ids, body).await,
        (&Method::DELETE, Route::Entity(ids)) => call.delete(&ids).await,
        _ => Err(Error::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take this method")),
    }
}

impl Call<'_> {
    /// The name of the key by which the token in a header has the Manage right over `path`.
    /// `None` is a good token whose key lacks that right.
    fn manager(&self, header: &str, path: &str) -> Result<Option<String>> {
        let token = self.header(header).ok_or_else(|| format!("the `{header}` header is missing"));
        let now = Timestamp::now().as_millisecond();
        token
            .and_then(|token| check_manage_right(&self.keys, token, path, now))
            .map_err(|why| Error::new(StatusCode::UNAUTHORIZED, why))
    }

    /// Answers a key that lacks the Manage right. As on Azure, it may learn that there is no queue
    /// or topic of some name, which it could by sending to that too.
    async fn deny(&self, route: &Route) -> Result<Response> {
        if let (&Method::GET, Route::Entity(ids)) = (&self.head.method, route)
            && Kind::of(&ids[0])? == Kind::Queue
            && self.entry(ids).await?.is_none()
        {
            return self.missing(&ids[0]);
        }
        Err(denial::of(&self.head.method, route))
    }

    async fn get_namespace(&self) -> Result<Response> {
        let namespace = self.control.get(self.namespace).await?;
        let heading = self.heading("$namespaceinfo", namespace.id.name(), &namespace);
        Ok(atom::reply(
            StatusCode::OK,
            atom::entry(heading, description::describe_namespace(&namespace)),
        ))
    }

    async fn list(&self, kind: Kind, holder: &ResourceId) -> Result<Response> {
        let Query(Paging { skip, top }) = Query::try_from_uri(&self.head.uri)
            .map_err(|_| Error::bad_request("`$skip` and `$top` must be whole numbers"))?;
        let top = top.unwrap_or(PAGE).clamp(1, LONGEST_PAGE);
        let limit = skip.saturating_add(top);
        let listing = Listing { kinds: &[kind], scope: holder, after: None, limit };
        let page = self.control.list(listing).await?;

        let url =
            |skip| format!("{}&%24skip={skip}&%24top={top}", self.url(&self.head.uri.path()[1..]));
        let entities = page.resources.into_iter().skip(skip as usize).collect();
        let entries = self.entries(kind, entities).await?;
        let feed = atom::feed(kind.noun(), url(skip), page.next.map(|_| url(limit)), entries);
        Ok(atom::reply(StatusCode::OK, feed))
    }

    async fn get(&self, ids: &[ResourceId]) -> Result<Response> {
        match self.entry(ids).await? {
            Some(entry) => Ok(atom::reply(StatusCode::OK, entry)),
            None => self.missing(&ids[0]),
        }
    }

    fn missing(&self, id: &ResourceId) -> Result<Response> {
        let path = entity_path(id);
        if Kind::of(id)? != Kind::Queue {
            return Err(Error::not_found(&path));
        }
        Ok(atom::reply(StatusCode::OK, atom::no_such_entity(self.url(&path))))
    }

    async fn put(mut self, ids: Vec<ResourceId>, body: Body) -> Result<Response> {
        let entry = read_entry(body).await?;
        let described = atom::description(&entry)
            .ok_or_else(|| Error::bad_request("the entry's `content` holds no description"))?;
        let is_update = self.head.headers.contains_key(header::IF_MATCH);
        let write = description::read(described, ids, is_update)?;
        self.authorize_forwarding(&write)?;
        let id = write.id.clone();
        self.control.write_entity(write).await?;

        self.keys = self.control.access_keys(self.namespace).await?;
        let entry = self.entry(std::slice::from_ref(&id)).await?;
        let entry = entry.ok_or_else(|| Error::not_found(&entity_path(&id)))?;
        Ok(atom::reply(if is_update { StatusCode::OK } else { StatusCode::CREATED }, entry))
    }

    /// As on Azure, forwarding needs the Manage right over its destination too. Otherwise one
    /// queue's key could send to any other.
    fn authorize_forwarding(&self, write: &EntityWrite) -> Result<()> {
        for (property, header) in DESTINATIONS {
            if let Some(path) = write.properties[property].as_str().map(destination_name)
                && !matches!(self.manager(header::AUTHORIZATION.as_str(), &path), Ok(Some(_)))
                && self.manager(header, &path)?.is_none()
            {
                let why = format!("forwarding needs the Manage right over `{path}`");
                return Err(Error::new(StatusCode::UNAUTHORIZED, why));
            }
        }
        Ok(())
    }

    async fn delete(&self, ids: &[ResourceId]) -> Result<Response> {
        for id in ids {
            if self.control.delete(id).await? {
                return Ok(StatusCode::OK.into_response());
            }
        }
        Err(Error::not_found(&entity_path(&ids[0])))
    }

    /// The entry of the one of `ids` that exists.
    async fn entry(&self, ids: &[ResourceId]) -> Result<Option<Element>> {
        for id in ids {
            match self.control.get(id).await {
                Ok(entity) => return Ok(self.entries(Kind::of(id)?, vec![entity]).await?.pop()),
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }

    async fn entries(&self, kind: Kind, mut entities: Vec<Resource>) -> Result<Vec<Element>> {
        if kind.holds_messages() {
            self.control.add_counts(&mut entities).await?;
            // The SDKs would take missing counts for zeros. They try again after this.
            if entities.first().is_some_and(|it| it.body["properties"]["countDetails"].is_null()) {
                let why = "the namespace's process does not answer";
                return Err(Error::new(StatusCode::SERVICE_UNAVAILABLE, why));
            }
        }
        let entry = |entity: &Resource| {
            let path = entity_path(&entity.id);
            let title =
                if matches!(kind, Kind::Queue | Kind::Topic) { &path } else { entity.id.name() };
            let own: Vec<_> =
                self.keys.iter().filter(|key| key.queue.as_ref() == Some(&path)).collect();
            let described = description::describe(kind, entity, &own, self.host());
            atom::entry(self.heading(&path, title, entity), described)
        };
        Ok(entities.iter().map(entry).collect())
    }

    fn heading<'a>(&'a self, path: &str, title: &'a str, resource: &'a Resource) -> Heading<'a> {
        let time = |key: &str| resource.body["properties"][key].as_str().unwrap_or_default();
        Heading {
            url: self.url(path),
            title,
            namespace: self.namespace.name(),
            created: time("createdAt"),
            updated: time("updatedAt"),
        }
    }

    fn url(&self, path: &str) -> String {
        let scheme = if self.is_tls { "https" } else { "http" };
        format!("{scheme}://{}/{path}?api-version=2021-05", self.host())
    }

    fn host(&self) -> &str {
        self.header(header::HOST.as_str()).unwrap_or("localhost")
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }
}

async fn read_entry(body: Body) -> Result<Element> {
    let unreadable = |why: &dyn std::fmt::Display| {
        Error::bad_request(format!("the request's body is unreadable: {why}"))
    };
    let bytes =
        timeout(BODY_WITHIN, to_bytes(body, MAX_BODY_BYTES)).await.ok().and_then(Result::ok);
    let bytes = bytes.ok_or_else(|| {
        unreadable(&format!(
            "it was cut short, or is larger than {} KiB, which is the limit",
            MAX_BODY_BYTES >> 10
        ))
    })?;
    let text = std::str::from_utf8(&bytes).map_err(|error| unreadable(&error))?;
    Element::parse(text).map_err(|why| unreadable(&why))
}
