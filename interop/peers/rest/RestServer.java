import java.io.File;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.Files;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** Serves Iceberg's own servlet on loopback. The arguments are a port, then catalog properties as NAME=VALUE. */
public class RestServer {
  /** For the local disk, which Iceberg itself reaches only through Hadoop. */
  static class LocalFiles implements FileIO {
    public InputFile newInputFile(String path) {
      return Files.localInput(path);
    }

    public OutputFile newOutputFile(String path) {
      return Files.localOutput(path);
    }

    public void deleteFile(String path) {
      new File(path).delete();
    }

    public Map<String, String> properties() {
      return Map.of();
    }
  }

  public static void main(String[] args) throws Exception {
    Map<String, String> properties = new HashMap<>();
    for (int index = 1; index < args.length; index++) {
      String[] pair = args[index].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    JdbcCatalog catalog =
        properties.containsKey("io-impl") ? new JdbcCatalog() : new JdbcCatalog(unused -> new LocalFiles(), null, true);
    catalog.initialize("rest", properties);

    Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    // Names may hold what Jetty takes for tricks, such as a percent sign.
    server.getConnectors()[0]
        .getConnectionFactory(HttpConnectionFactory.class)
        .getHttpConfiguration()
        .setUriCompliance(UriCompliance.LEGACY);
    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
    server.setHandler(context);
    server.start();
    server.join();
  }
}
